import { readdirSync } from 'node:fs';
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

test('a missing host compiler or an unusable cache is named, with what to set', () => {
  expect(runModule(program('virtual', 1), { CXX: 'no-c++' }).stdout).toMatch(
    /^CompileError: .*no-c\+\+.*set CXX/,
  );
  const env = { HOSTFENCE_OPTIONS: `cache_dir="${file('plain file', '')}/cache"` };
  expect(runModule(program('virtual', 1), env).stdout).toMatch(
    /^FileError: cannot write .*cache_dir.*not a directory/,
  );
});
