import { readFileSync } from 'node:fs';
import { inject } from 'vitest';
import { compileC, hostfence, scratchFolder } from '../support/processes.js';

export const prefix = inject('llamaPrefix');
export const file = scratchFolder();

export function compileAgainstEngine(name, output, ...flags) {
  const libraries = ['llama', 'ggml', 'ggml-base'].map(
    (library) => `${prefix}/lib/lib${library}.so`,
  );
  // The engine's libraries find their own, newer, C++ runtime when they load.
  const link = [
    ...libraries,
    `-Wl,-rpath,${prefix}/lib`,
    '-Wl,--allow-shlib-undefined',
    '-pthread',
  ];
  return compileC(
    `test/engines/programs/${name}.c`,
    file(output),
    `-I${prefix}/include`,
    ...flags,
    ...link,
  );
}

/** Runs a command on the virtual device. */
export function underHostfence(flags, command, env) {
  const path = file('report.json');
  const result = hostfence(
    ['run', '--virtual-igpu', '--report', path, ...flags, '--', ...command],
    env,
  );
  return { ...result, ...JSON.parse(readFileSync(path, 'utf8')) };
}
