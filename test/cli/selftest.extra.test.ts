import { describe, expect, test } from 'vitest';
import { deviceContract } from '../../src/contract/index.js';
import { openDevice } from '../../src/index.js';
import { problemsOf } from '../../src/selftest/selftest.js';
import { ordinals, standInEnv } from '../stand-in/paths.js';
import { linuxFiles, onMachine } from '../support/machines.js';
import { hostfence, root, scratchFolder } from '../support/processes.js';
import { writeTree } from '../support/weights.js';

const file = scratchFolder();
const machine = (name, files) => onMachine(writeTree(file(name), files));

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
    ...machine('no gpu', {
      'sys/bus/pci/devices/0000:00:02.0/vendor': '0x1002',
      'sys/bus/pci/devices/0000:00:02.0/class': '0x040300',
    }),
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

describe('with a GPU that is present but unusable, it exits 69 and names what would help', () => {
  const amd = machine('amd', linuxFiles({ gpus: [{ carveOut: 2 ** 29 }] }));
  const card = 'sys/bus/pci/devices/0000:01:00.0';
  const nvidia = machine('nvidia', { [`${card}/vendor`]: '0x10de', [`${card}/class`]: '0x030200' });
  const hidden = machine('sandbox', { 'proc/meminfo': '' });
  const noRuntime = standInEnv('hip_library=absent.so', 'cuda_library=absent.so');
  const onlyCuda = standInEnv('hip_library=absent.so');
  const noDevice = { ...standInEnv(), STAND_IN_NO_DEVICE: '1' };
  const unset = {
    ROCR_VISIBLE_DEVICES: undefined,
    HIP_VISIBLE_DEVICES: undefined,
    CUDA_VISIBLE_DEVICES: undefined,
  };

  test.each([
    ['no ROCm', 'auto', { ...amd, ...noRuntime }, /AMD.*cannot find absent.so.*set ROCM_PATH/],
    ['no ROCm', 'hip', { ...amd, ...noRuntime }, /AMD.*cannot find absent.so.*set ROCM_PATH/],
    [
      'an old ROCm',
      'auto',
      { ...amd, ...standInEnv('cuda_library=absent.so'), STAND_IN_HIP_VERSION: '50700000' },
      /AMD.*is HIP 5.7.*set ROCM_PATH/,
    ],
    [
      'a hidden GPU',
      'auto',
      { ...amd, ...noDevice, HIP_VISIBLE_DEVICES: '-1' },
      /AMD.*hipErrorNoDevice.*HIP_VISIBLE_DEVICES may be hiding it/,
    ],
    [
      'a runtime that sees none',
      'auto',
      { ...amd, ...noDevice },
      /AMD.*hipErrorNoDevice.*(join the render group|HSA_OVERRIDE_GFX_VERSION)/,
    ],
    ['no driver', 'auto', { ...nvidia, ...noRuntime }, /NVIDIA.*set the option cuda_library/],
    ['no nvcc', 'auto', { ...hidden, ...onlyCuda, CUDACXX: 'no-nvcc' }, /NVIDIA.*set CUDACXX/],
    ['no nvcc', 'cuda', { ...hidden, ...onlyCuda, CUDACXX: 'no-nvcc' }, /no-nvcc.*set CUDACXX/],
    [
      'a driver that is too old for nvcc',
      'auto',
      { ...hidden, ...onlyCuda, STAND_IN_CUDA_VERSION: '12080' },
      /CUDA_ERROR_INVALID_IMAGE.*update the driver, or set CUDACXX/,
    ],
  ])('%s, on %s', (_, device, env, advice) => {
    expect(hostfence(['selftest', '--device', device], { ...unset, ...env })).toMatchObject({
      status: 69,
      stdout: '',
      stderr: expect.stringMatching(new RegExp(`^hostfence: .*${advice.source}.*\n$`)),
    });
  });

  test('unless the virtual device is asked for', () => {
    expect(hostfence(['selftest', '--device', 'virtual'], { ...amd, ...noRuntime })).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('PASSED'),
    });
  });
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
