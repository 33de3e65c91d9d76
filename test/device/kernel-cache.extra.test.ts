import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { standInEnv } from '../stand-in/paths.js';
import { runModule, scratchFolder } from '../support/processes.js';

const file = scratchFolder();

const program = (device, value) => `
  import { defineOp, Graph, openDevice, Scheduler } from 'hostfence';
  const constant = defineOp({
    name: 'constant',
    source: 'HOSTFENCE_KERNEL Status constant(const Args& a, Index) { rowAt(a.out, {}).set(0, ${value}); return kOk; }',
    result: () => ({ type: 'f32', shape: [1] }),
  });
  const scheduler = new Scheduler(openDevice('${device}'));
  const result = constant([]);
  try {
    await scheduler.compute(new Graph([result]));
    console.log(...(await scheduler.read(result)));
  } catch (error) {
    console.log(String(error));
  }`;

describe.each([
  ['hip', /^CompileError: compiling op 'constant' for gfx1151, hiprtc crashed with SIGABRT/],
  ['cuda', /^CompileError: compiling op 'constant' for compute_90, compiler crashed with SIGSEGV/],
])('%s', (device, crash) => {
  test('a compiled kernel is kept, and a compiler crash is an error that leaves nothing behind', () => {
    const folder = file(`cache of ${device}`);
    const working = standInEnv(`cache_dir="${folder}"`);
    const crashing = { ...working, STAND_IN_COMPILER_CRASHES: '1' };
    expect(runModule(program(device, 1), working).stdout).toBe('1\n');
    expect(runModule(program(device, 1), crashing).stdout).toBe('1\n');
    expect(runModule(program(device, 2), crashing)).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(crash),
    });
    expect(readdirSync(folder)).toHaveLength(1);
    expect(runModule(program(device, 2), working).stdout).toBe('2\n');
  });
});

describe("nvcc builds what the GPU's driver can load", () => {
  const old = { STAND_IN_NVCC_VERSION: '12040', STAND_IN_NVCC_ARCHITECTURES: '70 90 80' };

  function build(name, env) {
    const folder = file(name);
    const { stdout } = runModule(program('cuda', 1), {
      ...standInEnv(`cache_dir="${folder}"`),
      ...env,
    });
    const cached = existsSync(folder) ? readdirSync(folder) : [];
    const headers = cached.map((image) =>
      readFileSync(`${folder}/${image}`, 'latin1').split(' ', 3),
    );
    return [stdout, ...headers.map(([, format, architecture]) => `${format} ${architecture}`)];
  }

  test('a cubin, although the toolkit is newer than the driver', () => {
    expect(build('newer', { STAND_IN_CUDA_VERSION: '13000' })).toEqual(['1\n', 'cubin 90']);
  });

  test('the highest PTX that it knows, if it is older than the GPU', () => {
    expect(build('older', { ...old, STAND_IN_CUDA_CAPABILITY: '120' })).toEqual(['1\n', 'ptx 90']);
  });

  test('and never PTX for a later GPU', () => {
    expect(build('between', { ...old, STAND_IN_CUDA_CAPABILITY: '89' })).toEqual(['1\n', 'ptx 80']);
  });

  test('and says what to set if it has dropped the GPU, or is no nvcc', () => {
    expect(build('dropped', { STAND_IN_CUDA_CAPABILITY: '61' })).toEqual([
      expect.stringMatching(/^CompileError: .*sm_75 and later, but this GPU is sm_61; set CUDACXX/),
    ]);
    expect(build('other', { CUDACXX: 'true' })).toEqual([
      expect.stringMatching(/^CompileError: .*--list-gpu-code names no GPU; set CUDACXX/),
    ]);
  });
});

test('a missing host compiler or an unusable cache is named, with what to set', () => {
  expect(runModule(program('virtual', 1), { CXX: 'no-c++' }).stdout).toMatch(
    /^CompileError: .*no-c\+\+.*set CXX/,
  );
  const env = { HOSTFENCE_OPTIONS: `cache_dir="${file('plain file', '')}/cache"` };
  expect(runModule(program('virtual', 1), env).stdout).toMatch(
    /^FileError: cannot write .*cache_dir.*not a directory/,
  );
});
