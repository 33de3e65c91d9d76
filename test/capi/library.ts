import { execFileSync } from 'node:child_process';
import { basename, join, resolve } from 'node:path';
import { inject } from 'vitest';
import { root, scratchFolder } from '../support/processes.js';

export const { prefix, flags } = inject('cLibrary');
export const file = scratchFolder();
export const strict = ['-Wall', '-Wextra', '-Wpedantic', '-Wshadow', '-Wconversion', '-Werror'];

export const linking = {
  static: [`${prefix}/lib/libhostfence.a`, '-lstdc++', '-lm'],
  shared: [`-L${prefix}/lib`, '-lhostfence', `-Wl,-rpath,${prefix}/lib`],
  none: [],
};

/** Compiles C11 or C++17 against the installed library. */
export function compile(source, kind = 'static', ...more) {
  const output = file(`${basename(source).replace(/\..*/, '')}-${kind}${more.join('')}`);
  const [compiler, standard] = source.endsWith('.c') ? ['cc', '-std=c11'] : ['c++', '-std=c++17'];
  execFileSync(compiler, [
    ...[standard, '-g', '-O1', '-pthread', ...strict, ...flags, ...more, `-I${prefix}/include`],
    ...[resolve(join(root, 'test/capi/programs'), source), '-o', output, ...linking[kind]],
  ]);
  return output;
}
