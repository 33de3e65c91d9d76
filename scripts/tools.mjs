// Programs and headers that tests and linters need, installed into an ignored folder.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const toStandardError = { stdio: ['ignore', 2, 2] };

function fromConda(prefix, spec) {
  const channel = ['--override-channels', '-c', 'conda-forge'];
  execFileSync(
    'micromamba',
    ['create', '-qy', '-p', prefix, ...channel, ...spec.split(' ')],
    toStandardError,
  );
}

/** Unpacks one package without installing it, and so without its dependencies. */
function fromDebian(prefix, spec) {
  mkdirSync(prefix, { recursive: true });
  const options = { ...toStandardError, cwd: prefix };
  // A new machine has no package lists yet.
  if (spawnSync('apt-get', ['download', '-qq', spec], { cwd: prefix }).status !== 0) {
    execFileSync('apt-get', ['update', '-qq'], options);
    execFileSync('apt-get', ['download', '-qq', spec], options);
  }
  execFileSync('dpkg-deb', ['--extract', ...readdirSync(prefix), '.'], options);
}

/** Gives the folder that `variable` names, or installs `spec`. Either must have the file `proof`. */
const tool = (name, install, spec, variable, proof) => () => {
  const given = process.env[variable];
  if (given) {
    if (existsSync(resolve(given, proof))) return resolve(given);
    throw new Error(`${variable} is ${given}, which has no ${proof}`);
  }
  const prefix = fileURLToPath(new URL(`../.tools/${name}`, import.meta.url));
  // Written last, so that an interrupted install is done again.
  const stamp = `${prefix}/.spec`;
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === spec) return prefix;

  console.error(`Installing ${spec}`);
  rmSync(prefix, { recursive: true, force: true });
  try {
    install(prefix, spec);
  } catch ({ message }) {
    throw new Error(`cannot install ${spec} (${message}). Set ${variable} to an existing install.`);
  }
  writeFileSync(stamp, spec);
  return prefix;
};

export const llamaPrefix = tool(
  'llama-9222',
  fromConda,
  'llama.cpp=9222=cpu*',
  'HOSTFENCE_LLAMA_PREFIX',
  'bin/llama-perplexity',
);
// clang-22 has the built-in headers, such as stddef.h, that clang-tidy needs.
export const clangPrefix = tool(
  'clang-tools',
  fromConda,
  'clang-tools=22.1.0 clang-22=22.1.0',
  'HOSTFENCE_CLANG_PREFIX',
  'bin/clang-tidy',
);
export const hipPrefix = tool(
  'hip-runtime',
  fromConda,
  'hip-runtime-amd=6.3.3',
  'HOSTFENCE_HIP_PREFIX',
  'lib/libamdhip64.so.6',
);
export const hipHeadersPrefix = tool(
  'hip-headers',
  fromDebian,
  'libamdhip64-dev',
  'HOSTFENCE_HIP_HEADERS_PREFIX',
  'usr/include/hip/hiprtc.h',
);
export const cudaPrefix = tool(
  'cuda',
  fromConda,
  'cuda-nvcc-impl=13.1 cuda-cudart-dev=13.1',
  'HOSTFENCE_CUDA_PREFIX',
  'bin/nvcc',
);

/** Compiler flags for C++ that includes both our headers and the GPU vendors'. */
export function headerFlags() {
  const cudaTarget = `${cudaPrefix()}/targets/${readdirSync(`${cudaPrefix()}/targets`)[0]}`;
  const vendors = [`${hipHeadersPrefix()}/usr/include`, `${cudaTarget}/include`];
  return [
    '-std=c++20',
    '-Inative',
    '-D__HIP_PLATFORM_AMD__',
    ...vendors.flatMap((folder) => ['-isystem', folder]),
  ];
}
