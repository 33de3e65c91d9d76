// The two fixes for loading a model, inside a CUDA or HIP program.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { mib } from '../support/machines.js';
import {
  compileC,
  deployedVariables,
  execute,
  hostfence,
  scratchFolder,
} from '../support/processes.js';
import { noise } from '../support/weights.js';

const file = scratchFolder();
const program = compileC('test/runtime/weights.c', file('weights'), '-ldl');
const size = 128 * mib;
const model = file('model', Buffer.concat(Array(128).fill(noise(mib + 1))).subarray(0, size));

describe.each([
  ['cuda', []],
  ['cuda', ['--check-runtime']],
  ['hip', []],
  ['hip', ['--check-runtime']],
])('%s with %j', (vendor, layer) => {
  function run(flags, args, { options = '', SANITIZE = '0' } = {}) {
    const all = [`--virtual-${vendor}`, ...layer, ...flags, '--report', file('report.json')];
    const result = hostfence(['run', ...all, '--', program, vendor, ...args], {
      SANITIZE,
      HOSTFENCE_OPTIONS: options,
    });
    return { ...result, ...JSON.parse(readFileSync(file('report.json'), 'utf8')) };
  }

  describe('weights that fill 84% of the device', () => {
    const overflow = ['--allocation', 'overflow'];
    const load = (flags, more = '', SANITIZE = '0') =>
      run(flags, ['overflow'], { options: `virtual_carve_out=100M:${more}`, SANITIZE });

    test('leave no room for scratch', () => {
      expect(load([])).toMatchObject({ status: 1, stdout: 'Malloc failed with 2\n' });
    });

    test.each(['0', '1'])(
      'run with overflow and SANITIZE=%s, and the runtime answers as if the device were larger',
      (SANITIZE) => {
        const result = load(overflow, '', SANITIZE);
        expect(result).toMatchObject({
          status: 0,
          stdout: `16 free, 139 used\ntype 2, on host 0, value 7, pitch ${mib}\n16 free, 84 used\n`,
          findings: [],
          runtimes: [{ overflows: 3, overflowBytes: 55 * mib }],
        });
        expect(result.stderr).toContain(
          `hostfence: ${vendor}Malloc of 20.0 MiB did not fit on device 0, so it is in managed memory`,
        );
      },
    );

    test('overflow only as far as the host has room', () => {
      expect(load(overflow, 'virtual_host_memory=30M')).toMatchObject({
        status: 1,
        stdout: 'MallocAsync failed with 2\n',
        stderr: expect.stringContaining(
          '17.0 MiB did not fit on device 0, and the host has only 10.0 MiB to spare',
        ),
      });
    });
  });

  describe('a mapped file', () => {
    function upload(flags, settings) {
      const { status, stdout, findings, runtimes } = run(flags, ['mapped', model], settings);
      return { status, findings, ...JSON.parse(stdout), ...runtimes[0] };
    }
    const ring = ['--inputs', 'ring'];
    const right = { status: 0, findings: [], wrong: 0 };

    test.each([
      [[], ''],
      [ring, 'stage_mappings=0'],
    ])('is handed to the runtime, and held twice, with %j and %j', (flags, options) => {
      const result = upload(flags, { options });
      expect(result).toMatchObject({ ...right, mappedBytesStaged: 0, mappedBytesUnstaged: size });
      expect(result.peakMiB).toBeGreaterThan(256);
    });

    test.each([
      [ring, { SANITIZE: '0' }],
      [ring, { SANITIZE: '1', options: 'ring_cap=1M' }],
      [[], { options: 'stage_mappings=1:timing=threaded' }],
    ])(
      'goes through pinned slots with %j and %j, and keeps its changed page',
      (flags, settings) => {
        const result = upload(flags, settings);
        expect(result).toMatchObject({ ...right, mappedBytesStaged: size, mappedBytesUnstaged: 0 });
        expect(result.peakMiB).toBeLessThan(128 + 64);
      },
    );
  });
});

test('both work with the variables of hostfence env, and no Node', () => {
  const variables = deployedVariables(
    file,
    ['--virtual-hip', '--check-runtime', '--allocation', 'overflow'],
    { HOSTFENCE_OPTIONS: 'virtual_carve_out=100M' },
  );
  expect(execute(program, ['hip', 'overflow'], variables).status).toBe(0);
  const { wrong, peakMiB } = JSON.parse(
    execute(program, ['hip', 'mapped', model], variables).stdout,
  );
  expect([wrong, peakMiB < 128 + 64]).toEqual([0, true]);
});

test('overflow with no runtime to follow is refused', () => {
  expect(hostfence(['run', '--allocation', 'overflow', '--', 'true'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('needs --check-runtime'),
  });
});
