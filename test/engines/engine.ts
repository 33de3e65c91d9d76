import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { inject } from 'vitest';
import { sampleText } from '../../src/demo/sample-text.js';
import {
  compileC,
  deployedVariables,
  execute,
  hostfence,
  scratchFolder,
} from '../support/processes.js';

export const prefix = inject('llamaPrefix');
export const file = scratchFolder();
export const text = file('long text', sampleText.repeat(4));

export function compileAgainst(engine, name, output, ...flags) {
  const libraries = ['llama', 'ggml', 'ggml-cpu', 'ggml-base'].map(
    (library) => `${engine}/lib/lib${library}.so`,
  );
  // The engine's libraries find their own, newer, C++ runtime when they load.
  const link = [
    '-Wl,--no-as-needed',
    ...libraries,
    `-Wl,-rpath,${engine}/lib`,
    '-Wl,--allow-shlib-undefined',
    '-pthread',
  ];
  return compileC(
    `test/engines/programs/${name}.c`,
    file(output),
    `-I${engine}/include`,
    ...flags,
    ...link,
  );
}

export const compileAgainstEngine = (...args) => compileAgainst(prefix, ...args);

/** Gives the variables under which llama.cpp's programs lose none of their output. */
export const withWholeLog = () => ({
  LD_PRELOAD: compileC(
    'test/engines/programs/whole_log.c',
    file('whole_log.so'),
    '-shared',
    '-fPIC',
    '-ldl',
  ),
});

/** Runs a command under `hostfence run`, and adds its report to the result. */
export function reported(flags, command, env, options) {
  const path = file('report.json');
  const result = hostfence(['run', '--report', path, ...flags, '--', ...command], env, options);
  return { ...result, ...JSON.parse(readFileSync(path, 'utf8')) };
}

/** Runs a command on the virtual device. */
export const underHostfence = (flags, ...rest) => reported(['--virtual-igpu', ...flags], ...rest);

let preload = '';

/** The same with no Node in between, as a deployment has it, which starts several times faster. */
export function preloaded([program, ...args], options) {
  preload ||= deployedVariables(file, []).LD_PRELOAD;
  const path = file('preloaded.json');
  rmSync(path, { force: true });
  const HOSTFENCE_OPTIONS = `virtual_igpu=1:report=${path}:${options}`;
  const result = execute(program, args, { LD_PRELOAD: preload, HOSTFENCE_OPTIONS });
  return { ...result, ...JSON.parse(readFileSync(path, 'utf8')) };
}

/**
 * Runs llama-perplexity in 64-token chunks. `output` is a hash of the log-probabilities of every
 * token, which unlike its last log lines it never loses.
 */
export function perplexity(model, flags, args = '', { engine = prefix, env, ...options } = {}) {
  const saved = file('log-probabilities');
  rmSync(saved, { force: true });
  const command = [
    `${engine}/bin/llama-perplexity`,
    ...['-m', model, '-f', text, '--kl-divergence-base', saved],
    ...`-c 512 -b 512 -ub 64 --chunks 2 -t 1 ${args}`.trim().split(' '),
  ];
  const result = reported(flags, command, env, options);
  const bytes = existsSync(saved) ? readFileSync(saved) : '';
  return {
    ...result,
    output: bytes.length > 10_000 && createHash('sha256').update(bytes).digest('hex'),
  };
}

/** What a clean run of a small program gives. */
export const passes = (value) => ({ status: 0, stdout: `${value}\n`, findings: [] });
