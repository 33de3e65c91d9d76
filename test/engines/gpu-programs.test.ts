// Programs that nvcc and clang have compiled, on the virtual runtimes.
import { readFileSync, symlinkSync } from 'node:fs';
import { beforeAll, describe, expect, inject, test } from 'vitest';
import { program as calls, inputOf } from '../runtime/calls.js';
import { succeeds } from '../support/consumer.js';
import { compileC, deployedVariables, execute, root } from '../support/processes.js';
import { file, reported } from './engine.js';

const source = 'test/engines/programs/gpu_program.cu';
const lines = readFileSync(`${root}${source}`, 'utf8').split('\n');
const hipLibrary = `${inject('hipPrefix')}/lib/libamdhip64.so.6`;

const nvcc =
  (prefix, ...flags) =>
  (output) =>
    execute(`${inject(prefix)}/bin/nvcc`, [
      '-g',
      '-w',
      '-ccbin',
      'c++',
      `-L${inject(prefix)}/lib`,
      ...flags,
      source,
      '-o',
      output,
    ]);

function clangForGfx1151(output) {
  const compiler = inject('hipCompilerPrefix');
  symlinkSync(hipLibrary, file('libamdhip64.so'));
  // conda's clang looks for conda's GCC and for a whole ROCm. It gets the system's, and the parts.
  const host = [
    `--target=${execute('cc', ['-dumpmachine']).stdout.trim()}`,
    '--gcc-toolchain=/usr',
    '--sysroot=/',
  ];
  return execute(`${compiler}/bin/clang++`, [
    ...['-x', 'hip', '-g', '-O1', '-w', '--offload-arch=gfx1151', ...host, '-nogpuinc'],
    ...[
      `--rocm-device-lib-path=${compiler}/lib/amdgcn/bitcode`,
      '-include',
      '__clang_hip_runtime_wrapper.h',
    ],
    ...['-isystem', `${inject('hipHeadersPrefix')}/usr/include`, source, '-o', output],
    ...[`-L${file('.')}`, '-Wl,--allow-shlib-undefined'],
  ]);
}

/** The first frame that is not a kernel's own stub must be the marked line. */
function expectRace({ status, findings }, name, kind = 'write-after-read') {
  expect({ status, findings }).toMatchObject({
    status: 66,
    findings: [{ kind, later: { on: 'host' }, earlier: { on: 'stream 1' } }],
  });
  for (const side of ['earlier', 'later']) {
    const numbers = findings[0][side].stack.map(
      (frame) => frame.match(/gpu_program\.cu:(\d+) /)?.[1],
    );
    const own = numbers
      .map((number) => lines[number - 1])
      .filter((line) => !line?.includes('__global__'));
    expect(own[0]).toContain(`// ${name}: ${side}`);
  }
}

describe.each([
  ['CUDA 13', 'cuda', nvcc('cudaPrefix', '-cudart', 'shared')],
  ['CUDA 12', 'cuda', nvcc('cuda12Prefix', '-cudart', 'shared')],
  ['HIP', 'hip', clangForGfx1151],
])('%s', (title, vendor, compile) => {
  const program = file(title.replace(' ', ''));
  beforeAll(() => void succeeds(compile(program)));
  const run = (name, twin, flags = [], env = {}) =>
    reported([`--virtual-${vendor}`, ...flags], [program, name, twin], env);
  const clean = { status: 0, findings: [] };

  test.each([
    ['refill', '2 2'],
    ['toVariable', '2 2'],
    ['volume', '2 2'],
  ])('%s is found at its lines, is wrong unchecked, and is right under the ring', (name, wrong) => {
    expectRace(run(name, 'racy'), name);
    expect(run(name, 'racy', [], { SANITIZE: '0' })).toMatchObject({
      status: 0,
      stdout: `${wrong}\n`,
    });
    expect(run(name, 'clean')).toMatchObject({ ...clean, stdout: '1 2\n' });
    expect(run(name, 'racy', ['--inputs', 'ring'])).toMatchObject({ ...clean, stdout: '1 2\n' });
  });

  test('a graph that is built node by node runs in the order of its edges', () => {
    expectRace(run('builtGraph', 'racy'), 'builtGraph');
    for (const flags of [[], ['--check-runtime']])
      expect(run('builtGraph', 'clean', flags)).toMatchObject({ ...clean, stdout: '1 2\n' });
  });

  test.each(['zeroCopy', 'templated', 'managedVariable'])(
    'a kernel’s read in %s is found, as approximate',
    (name) => {
      const racy = run(name, 'racy');
      expectRace(racy, name);
      expect(racy.findings[0]).toMatchObject({ approximate: true, size: 1 });
      expect(run(name, 'clean')).toMatchObject({ ...clean, runtimes: [{ kernels: 1 }] });
    },
  );

  test('the ring cannot mend that, and sync can', () => {
    expect(
      ['ring', 'sync'].map((inputs) => run('zeroCopy', 'racy', ['--inputs', inputs]).status),
    ).toEqual([66, 0]);
  });

  test('wider guesses are opt-in, and have false alarms of their own', () => {
    const guessing = (key) => ({ HOSTFENCE_OPTIONS: `${key}=1` });
    expect(run('middle', 'racy')).toMatchObject(clean);
    expectRace(run('middle', 'racy', [], guessing('guess_extents')), 'middle');
    expect(run('zeroCopy', 'clean', [], guessing('guess_extents')).status).toBe(66);
    expect(run('readers', 'clean')).toMatchObject({
      ...clean,
      runtimes: [{ kernels: 2, kernelsThatMayHidePointers: 1 }],
    });
    expect(run('readers', 'clean', [], guessing('guess_writes')).status).toBe(66);
    // Only HIP's metadata says that a pointer is written.
    expectRace(
      run('earlyRead', 'racy', [], vendor === 'hip' ? {} : guessing('guess_writes')),
      'earlyRead',
      'read-after-write',
    );
    expect(run('earlyRead', 'clean', [], guessing('guess_writes'))).toMatchObject(clean);
  });

  test('--check-runtime over the virtual runtime finds a refill by comparing', () => {
    expect(run('refill', 'racy', ['--check-runtime']).findings).toMatchObject([
      {
        kind: 'write-after-read',
        guard: 'compare',
        earlier: { on: 'stream 1' },
        later: { on: 'host' },
      },
    ]);
    expect(run('refill', 'clean', ['--check-runtime'])).toMatchObject({
      ...clean,
      stdout: '1 2\n',
      runtimes: [{ virtual: false, kernels: 2 }],
    });
  });

  test('`env` gives the ring with no Node in between, and says what it skipped', () => {
    const env = deployedVariables(file, [`--virtual-${vendor}`]);
    expect(execute(program, ['refill', 'racy'], env)).toMatchObject({
      status: 0,
      stdout: '1 2\n',
      stderr: expect.stringMatching(
        /^\nhostfence: the ring policy covers uploads.*\n.*kernels skipped on the virtual runtime: 2;/,
      ),
    });
  });

  test('the program sees the devices that the flags describe', () => {
    const { stdout } = run('describe', 'clean', ['--integrated', '--virtual-devices', '3'], {
      HOSTFENCE_OPTIONS: 'virtual_carve_out=1G',
    });
    expect(stdout).toBe(`3 hostfence virtual GPU ${2 ** 30} 1 1 invalid launch configuration\n`);
  });

  test('the null stream is the legacy one', () => {
    expect(run('nullStream', 'racy')).toMatchObject(clean);
  });
});

test('with --default-stream per-thread, the null stream waits for no other', () => {
  succeeds(
    nvcc('cudaPrefix', '-cudart', 'shared', '--default-stream', 'per-thread')(file('per-thread')),
  );
  const run = (twin) => reported(['--virtual-cuda'], [file('per-thread'), 'nullStream', twin]);
  expectRace(run('racy'), 'nullStream');
  expect(run('clean')).toMatchObject({ status: 0, findings: [] });
});

test('a static CUDA runtime stops the run with 69, and the way forward', () => {
  succeeds(nvcc('cudaPrefix')(file('static')));
  expect(reported(['--virtual-cuda'], [file('static'), 'refill', 'racy'])).toMatchObject({
    status: 69,
    stdout: '',
    stderr: expect.stringContaining('nvcc -cudart shared'),
  });
});

test('--check-runtime passes calls on to the real HIP library, which has no device', () => {
  const input = inputOf(
    'stream 1 1; pinned 0; pageable 1; copy 1 1 0 1 8 4; event 0; sync 1; syncDevice',
  );
  const command = [calls, 'hip', hipLibrary];
  const alone = execute(calls, command.slice(1), {}, { input });
  const checked = reported(['--check-runtime'], command, {}, { input });
  expect(alone.stdout).toMatch(/^(error \d+\n){6}$/);
  expect(checked).toMatchObject({
    stdout: alone.stdout,
    findings: [],
    runtimes: [{ name: 'HIP', virtual: false }],
  });
  expect(checked.dropped).toBeUndefined();
});

// Clang links ThreadSanitizer statically, which puts its functions before the preloaded ones.
test('a program with a static ThreadSanitizer starts, and has its race found', () => {
  const program = compileC(
    'test/runtime/calls.c',
    file('with-tsan'),
    '-fsanitize=thread',
    '-static-libtsan',
  );
  const run = (wait) =>
    reported(
      ['--virtual-cuda'],
      [program, 'cuda'],
      {},
      { input: inputOf(`pinned 0; device 1; copy 0 1 0 0 0 4; ${wait}; store 0 0 1; say 1`) },
    );
  expect(run('sync 0')).toMatchObject({ status: 0, stdout: 'step 1\n', findings: [] });
  expect(run('event 0').findings).toMatchObject([
    { kind: 'write-after-read', earlier: { on: 'the default stream' }, later: { on: 'host' } },
  ]);
});
