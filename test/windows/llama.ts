// Programs on the unmodified DLLs of a llama.cpp that was built for Windows.
import { symlinkSync } from 'node:fs';
import { inject } from 'vitest';
import { installed, onDrive } from './paths.js';
import { compile, file, hostfence, readJson } from './wine.js';

const dlls = `${inject('windowsLlamaPrefix')}/node_modules/@node-llama-cpp/win-x64/bins/win-x64`;
const linked = ['llama.v0.4.0.dll', 'ggml.v0.4.0.dll', 'ggml-base.dll'];
// ggml would try each CPU backend at every start, so the programs get only one.
for (const name of [...linked, 'ggml-cpu-x64.dll']) symlinkSync(`${dlls}/${name}`, file(name));

export const library = `${installed}/prebuilds/win32-x64/hostfence_preload.dll`;
export const loadsBackends = { RIG_BACKENDS: '.' };

export const compileAgainstLlama = (source, output, ...flags) =>
  compile(
    source,
    output,
    `-I${inject('llamaPrefix')}/include`,
    ...flags,
    ...linked.map((name) => file(name)),
    '-pthread',
  );

/** Runs a command under `hostfence run`, and adds its report to the result. */
export function reported(flags, command, env = loadsBackends) {
  const result = hostfence(
    ['run', '--report', onDrive(file('报告.json')), ...flags, '--', ...command],
    env,
  );
  return { ...result, ...readJson('报告.json') };
}
