// The runtime layer's tables and names, against the vendors' own headers and libraries.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { describe, expect, inject, test } from 'vitest';
import { execute, root } from '../support/processes.js';
import { file } from './engine.js';

const targetOf = (name) => `${inject(name)}/targets/${readdirSync(`${inject(name)}/targets`)[0]}`;
const headersOf = (name) => ['-isystem', `${targetOf(name)}/include`];
const hip = ['-D__HIP_PLATFORM_AMD__', '-isystem', `${inject('hipHeadersPrefix')}/usr/include`];
const compile = (...flags) =>
  execute('c++', [
    '-std=c++20',
    '-fsyntax-only',
    '-w',
    ...flags,
    '-Inative',
    'test/engines/programs/runtime_abi.cpp',
  ]);

describe('the tables', () => {
  test.each([
    ['CUDA 12', [...headersOf('cuda12Prefix'), ...headersOf('cublasHeadersPrefix')]],
    ['CUDA 13', headersOf('cudaPrefix')],
    ['HIP', hip],
  ])('agree with the headers of %s', (_, flags) => {
    expect(compile(...flags)).toMatchObject({ status: 0, stderr: '' });
  });

  test('would not with a wrong handler, or a wrong offset', () => {
    mkdirSync(file('slip/attach/runtime/api'), { recursive: true });
    for (const [name, right, wrong] of [
      ['hip_table.h', 'hipMemcpyAsync, copyAsync)', 'hipMemcpyAsync, copy)'],
      ['device_facts.h', '-1, -1, 396', '-1, -1, 400'],
    ]) {
      const header = `attach/runtime/api/${name}`;
      writeFileSync(
        file(`slip/${header}`),
        readFileSync(`${root}native/${header}`, 'utf8').replace(right, wrong),
      );
    }
    const { stderr } = compile(`-I${file('slip')}`, ...hip);
    expect(stderr).toMatch(/assertion failed.*hipMemcpyAsync[\s\S]*kArchitectureOffsets/);
  });
});

const functionsOf = (library) =>
  execute('nm', ['-D', '--defined-only', library]).stdout.match(
    /(?<= [TW] )_*(cu|hip(?!rtc)|nvml)\w+/g,
  );

test.each([
  ['libcudart.so.12', `${targetOf('cuda12Prefix')}/lib/libcudart.so.12`],
  ['libcudart.so.13', `${targetOf('cudaPrefix')}/lib/libcudart.so.13`],
  ['libcuda.so.1', `${targetOf('cuda12Prefix')}/lib/stubs/libcuda.so`],
  ['libnvidia-ml.so.1', `${targetOf('cuda12Prefix')}/lib/stubs/libnvidia-ml.so`],
  ['libamdhip64.so.6', `${inject('hipPrefix')}/lib/libamdhip64.so.6`],
])('our %s has every function of the real one', (name, real) => {
  const [ours, theirs] = [`${root}build/Release/hostfence-runtime/${name}`, real].map(functionsOf);
  expect(theirs.length).toBeGreaterThan(300);
  expect(theirs.filter((each) => !ours.includes(each))).toEqual([]);
});
