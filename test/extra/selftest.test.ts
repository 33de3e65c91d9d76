import { expect, test } from 'vitest';
import { deviceContract } from '../../src/contract/index.js';
import { openDevice } from '../../src/index.js';
import { problemsOf } from '../../src/selftest/selftest.js';
import { ordinals, standInEnv } from '../stand-in/paths.js';
import { hostfence, root } from '../support/processes.js';

const stepMs = expect.toSatisfy((ms) => ms > 0);
const safe = (inputs) => ({ inputs, right: true, findings: [], stepMs });

test('on a stand-in, the JSON has the device, the race, its report and the fix, and no path', () => {
  const { status, stdout } = hostfence(
    ['selftest', '--json', '--device', `hip:${ordinals.discrete}`],
    standInEnv(),
  );
  const result = JSON.parse(stdout);
  expect(result).toMatchObject({
    passed: true,
    device: {
      name: 'ROCm1',
      description: 'stand-in runtime 1, not hardware',
      architecture: 'gfx1151',
      runtime: 'HIP 7.2',
      integrated: false,
    },
    policies: [
      { inputs: 'direct', right: false, findings: ['write-after-read'], stepMs },
      safe('copy'),
      safe('sync'),
      safe('ring'),
    ],
  });
  expect(result.contract).toEqual(deviceContract(openDevice).map(({ name }) => ({ name })));
  expect([status, stdout.includes(root)]).toEqual([0, false]);
});

test('with no GPU, auto says that it fell back, and that this is not hardware', () => {
  const { status, stdout, stderr } = hostfence(['selftest'], {
    ...standInEnv(),
    STAND_IN_NO_DEVICE: '1',
    SANITIZE: '1',
  });
  expect(stderr).toMatch(
    /^hostfence: using the virtual device: no device hip:0: .*; no device cuda:0: .*\n$/,
  );
  expect(stdout).toMatch(
    /^Virtual0 .*not hardware[\s\S]*direct +WRONG +write-after-read[\s\S]*ring +right +none[\s\S]*PASSED/,
  );
  expect(status).toBe(0);
});

test('a device that fails still gives a result to paste, and exits 1', () => {
  const { status, stdout } = hostfence(
    ['selftest', '--json', '--device', `cuda:${ordinals.getsLost}`],
    standInEnv(),
  );
  const { passed, problems } = JSON.parse(stdout);
  expect([status, passed]).toEqual([1, false]);
  expect(problems[0]).toContain('cuEventQuery failed: CUDA_ERROR_ILLEGAL_ADDRESS (700)');
});

test('a missed race, a wrong ring and a false alarm are problems, and a race that the GPU won is not', () => {
  const problemsWith = (outcome) => problemsOf({ contract: [], policies: [outcome] });
  expect(problemsWith({ inputs: 'direct', right: true, findings: ['write-after-read'] })).toEqual(
    [],
  );
  expect(problemsWith({ inputs: 'direct', right: false, findings: [] })).toEqual([
    'the race of direct was not reported',
  ]);
  expect(problemsWith({ inputs: 'ring', right: false, findings: ['free-in-flight'] })).toEqual([
    'ring gave wrong sums',
    'ring has a finding: free-in-flight',
  ]);
});
