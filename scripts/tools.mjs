// Programs that tests and linters need, installed from conda-forge into an ignored folder.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

function prefixOf(name, spec, variable, program) {
  const given = process.env[variable];
  if (given) {
    if (existsSync(resolve(given, program))) return resolve(given);
    throw new Error(`${variable} is ${given}, which has no ${program}`);
  }
  const prefix = fileURLToPath(new URL(`../.tools/${name}`, import.meta.url));
  // Written last, so that an interrupted install is done again.
  const stamp = `${prefix}/.spec`;
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === spec) return prefix;

  console.error(`Installing ${spec}`);
  rmSync(prefix, { recursive: true, force: true });
  const args = [
    'create',
    '-qy',
    '-p',
    prefix,
    '--override-channels',
    '-c',
    'conda-forge',
    ...spec.split(' '),
  ];
  const { status, error } = spawnSync('micromamba', args, { stdio: ['ignore', 2, 2] });
  if (status !== 0) {
    const cause = error ? 'micromamba is not on PATH' : 'micromamba failed';
    throw new Error(`cannot install ${spec}: ${cause}. Set ${variable} to an existing install.`);
  }
  writeFileSync(stamp, spec);
  return prefix;
}

export const llamaPrefix = () =>
  prefixOf('llama-9222', 'llama.cpp=9222=cpu*', 'HOSTFENCE_LLAMA_PREFIX', 'bin/llama-perplexity');

// clang-22 has the built-in headers, such as stddef.h, that clang-tidy needs.
export const clangPrefix = () =>
  prefixOf(
    'clang-tools',
    'clang-tools=22.1.0 clang-22=22.1.0',
    'HOSTFENCE_CLANG_PREFIX',
    'bin/clang-tidy',
  );
