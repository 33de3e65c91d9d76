// Programs and headers that tests, linters and benchmarks need, installed into an ignored folder.
import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

const toStandardError = { stdio: ['ignore', 2, 2] };

function fromConda(prefix, spec) {
  const channel = ['--override-channels', '-c', 'conda-forge'];
  execFileSync(
    'micromamba',
    ['create', '-y', '-p', prefix, ...channel, ...spec.split(' ')],
    // The solver is told of a driver that is new enough for every CUDA named here, so that a machine
    // gets the same packages with any GPU or with none. Its reasons for a failure join the error.
    { stdio: ['ignore', 'ignore', 'pipe'], env: { ...process.env, CONDA_OVERRIDE_CUDA: '13.1' } },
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

/** Apart from this package, whose dependencies it must not join. Its binaries come prebuilt. */
function fromNpm(prefix, spec) {
  mkdirSync(prefix, { recursive: true });
  const flags = ['--ignore-scripts', '--omit=optional', '--no-audit', '--no-fund', '--silent'];
  execFileSync(
    'npm',
    ['install', '--prefix', prefix, ...flags, ...spec.split(' ')],
    toStandardError,
  );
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

export const llamaPrefix = (build = 9222) =>
  tool(
    `llama-${build}`,
    fromConda,
    `llama.cpp=${build}=cpu*`,
    `HOSTFENCE_LLAMA_${build}_PREFIX`,
    'bin/llama-perplexity',
  )();
export const nodeLlamaPrefix = (version) =>
  tool(
    `node-llama-cpp-${version}`,
    fromNpm,
    `node-llama-cpp@${version} @node-llama-cpp/linux-${process.arch}@${version}`,
    `HOSTFENCE_NODE_LLAMA_${version.replaceAll('.', '_')}_PREFIX`,
    'node_modules/node-llama-cpp/dist/index.js',
  )();
export const whisperPrefix = tool(
  'whisper',
  fromConda,
  'whisper.cpp=1.8.3',
  'HOSTFENCE_WHISPER_PREFIX',
  'bin/whisper-cli',
);
export const writersPrefix = tool(
  'writers',
  fromConda,
  'python=3.12 numpy safetensors gguf=0.17.1',
  'HOSTFENCE_WRITERS_PREFIX',
  'bin/gguf-dump',
);
export const lavapipePrefix = tool(
  'lavapipe',
  fromConda,
  'mesa-lavapipe=26.2.3 vulkan-tools',
  'HOSTFENCE_LAVAPIPE_PREFIX',
  'lib/libvulkan_lvp.so',
);
// clang-22 has the built-in headers, such as stddef.h, that clang-tidy needs.
export const clangPrefix = tool(
  'clang-tools',
  fromConda,
  'clang-tools=22.1.0 clang-22=22.1.0',
  'HOSTFENCE_CLANG_PREFIX',
  'bin/clang-tidy',
);
export const pythonToolsPrefix = tool(
  'python-tools',
  fromConda,
  'python=3.11 ruff=0.16 mypy=2.3 pytest=9 pytest-xdist',
  'HOSTFENCE_PYTHON_TOOLS_PREFIX',
  'bin/mypy',
);
/** A `t` at the end of the version asks for the free-threaded build. */
export const pythonPrefix = (version) =>
  tool(
    `python-${version}`,
    fromConda,
    version.endsWith('t')
      ? `python-freethreading=${version.slice(0, -1)}`
      : `python-gil=${version}`,
    `HOSTFENCE_PYTHON_${version.replace('.', '_').toUpperCase()}_PREFIX`,
    'bin/python',
  )();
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
export const cuda12Prefix = tool(
  'cuda-12',
  fromConda,
  'cuda-version=12.9 cuda-nvcc-impl cuda-cudart-dev cuda-driver-dev cuda-nvml-dev',
  'HOSTFENCE_CUDA_12_PREFIX',
  'bin/nvcc',
);
// Only the headers are needed, and the library that they depend on has most of a gigabyte.
export const cublasHeadersPrefix = tool(
  'cublas-headers',
  fromConda,
  '--no-deps libcublas-dev=12.9.1.4',
  'HOSTFENCE_CUBLAS_HEADERS_PREFIX',
  'targets',
);
export const hipCompilerPrefix = tool(
  'hip-compiler',
  fromConda,
  'clangxx=19 lld=19 clang-tools=19 llvm-tools=19 rocm-device-libs=6.4.3',
  'HOSTFENCE_HIP_COMPILER_PREFIX',
  'bin/clang-offload-bundler',
);
export const nodeLlamaCudaPrefix = tool(
  'node-llama-cpp-cuda',
  fromNpm,
  '@node-llama-cpp/linux-x64-cuda@3.22.3',
  'HOSTFENCE_NODE_LLAMA_CUDA_PREFIX',
  'node_modules/@node-llama-cpp/linux-x64-cuda/package.json',
);
export const llamaCudaPrefix = tool(
  'llama-7880-cuda',
  fromConda,
  'llama.cpp=7880=cuda129*',
  'HOSTFENCE_LLAMA_CUDA_PREFIX',
  'bin/llama-perplexity',
);
export const pytorchCudaPrefix = tool(
  'pytorch-cuda',
  fromConda,
  'python=3.13 pytorch=2.10.0=cuda129* transformers=5.9 pytest',
  'HOSTFENCE_PYTORCH_CUDA_PREFIX',
  'bin/pytest',
);

export const ollamaPrefix = tool(
  'ollama',
  fromConda,
  'ollama=0.17.0=cuda_130*',
  'HOSTFENCE_OLLAMA_PREFIX',
  'bin/ollama',
);
// Node 20's own binaries need this glibc too.
export const releaseCompilerPrefix = tool(
  'release-compiler',
  fromConda,
  'gxx_linux-64=12 sysroot_linux-64=2.28',
  'HOSTFENCE_RELEASE_COMPILER_PREFIX',
  'bin/x86_64-conda-linux-gnu-g++',
);
export const newNodePrefix = tool(
  'node-24',
  fromConda,
  'nodejs=24',
  'HOSTFENCE_NODE_24_PREFIX',
  'bin/node',
);
export const packageManagersPrefix = tool(
  'package-managers',
  fromNpm,
  'npm@12 pnpm@12 @pnpm/exe.linux-x64@12',
  'HOSTFENCE_PACKAGE_MANAGERS_PREFIX',
  'node_modules/npm/bin/npm-cli.js',
);

export const windowsNodePrefix = tool(
  'windows-node',
  fromConda,
  '--platform win-64 nodejs=22.22.2',
  'HOSTFENCE_WINDOWS_NODE_PREFIX',
  'node.exe',
);
// The package has llama.cpp's DLLs as Microsoft's tools build them, but none of its programs.
export const windowsLlamaPrefix = tool(
  'windows-node-llama-cpp',
  fromNpm,
  '--force node-llama-cpp@3.21.1 @node-llama-cpp/win-x64@3.21.1',
  'HOSTFENCE_WINDOWS_LLAMA_PREFIX',
  'node_modules/@node-llama-cpp/win-x64/bins/win-x64/ggml-base.dll',
);
export const powerShellPrefix = tool(
  'powershell',
  fromConda,
  'powershell=7',
  'HOSTFENCE_POWERSHELL_PREFIX',
  'bin/pwsh',
);
/** Installs what vitest needs on Windows, in the versions of the lock file. */
export const windowsBindingsPrefix = () => {
  const lock = JSON.parse(readFileSync(new URL('../package-lock.json', import.meta.url), 'utf8'));
  const { version } = lock.packages['node_modules/rolldown'];
  return tool(
    'windows-bindings',
    fromNpm,
    `--force @rolldown/binding-win32-x64-msvc@${version}`,
    'HOSTFENCE_WINDOWS_BINDINGS_PREFIX',
    'node_modules/@rolldown/binding-win32-x64-msvc',
  )();
};

/** Installs all that `test:engines` needs, and gives each folder under the name that tests ask for. */
export function engineTools() {
  const tools = {
    llamaPrefix,
    whisperPrefix,
    writersPrefix,
    pythonToolsPrefix,
    hipPrefix,
    hipHeadersPrefix,
    cudaPrefix,
    cuda12Prefix,
    cublasHeadersPrefix,
    hipCompilerPrefix,
    nodeLlamaCudaPrefix,
    windowsNodePrefix,
    windowsLlamaPrefix,
  };
  return Object.fromEntries([
    ...Object.entries(tools).map(([name, install]) => [name, install()]),
    ...[6999, 7880].map((build) => [`llama ${build}`, llamaPrefix(build)]),
    ...['3.21.1', '3.22.3'].map((version) => [
      `node-llama-cpp ${version}`,
      nodeLlamaPrefix(version),
    ]),
  ]);
}

// The benchmark's peers.
export const pytorchPrefix = tool(
  'pytorch',
  fromConda,
  'python=3.12 pytorch-cpu=2.13 libblas=*=*openblas',
  'HOSTFENCE_PYTORCH_PREFIX',
  'bin/torchrun',
);
// GCC's before 13 has an older and slower runtime.
export const threadSanitizerPrefix = tool(
  'thread-sanitizer',
  fromConda,
  'libsanitizer=15',
  'HOSTFENCE_TSAN_PREFIX',
  'lib/libtsan.so',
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
