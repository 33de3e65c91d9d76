// Where the GPU vendors' runtimes and compilers are installed.
import { existsSync, readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import which from 'which';
import { setAmong, versionsIn } from '../looking.js';

export const cudaLibraryName: string = 'libcuda.so.1';

/** Where the compilers are looked for, and what makes the host's build a module that can be loaded. */
export const toolchain = {
  nvcc: ['nvcc', '/usr/local/cuda/bin/nvcc'],
  cxx: ['c++'],
  moduleFlags: ['-shared', '-fPIC', '-Wl,-z,defs'],
  moduleSuffix: '',
};

const hipNames = ['libamdhip64.so.7', 'libamdhip64.so.6'];
const libraryFolders = ['lib', 'lib64', 'lib/x86_64-linux-gnu', 'lib/aarch64-linux-gnu'];

/** Recent releases keep their libraries one level down, as in `/opt/rocm/core-7.14/lib`. */
const withCores = (prefix: string): string[] => [prefix, ...versionsIn(prefix, /^core(-|$)/)];

/** AMD's pip wheels put a whole installation into `site-packages/_rocm_sdk_core`. */
function wheelsIn(prefix: string): string[] {
  return ['lib', 'lib64']
    .flatMap((folder) => versionsIn(join(prefix, folder), /^python3/))
    .flatMap((python) => versionsIn(python, /^(site|dist)-packages$/))
    .flatMap((packages) => versionsIn(packages, /^_rocm_sdk_core/));
}

function hipLibrariesIn(prefixes: string[]): string[] {
  return prefixes
    .flatMap((prefix) => libraryFolders.map((folder) => join(prefix, folder)))
    .flatMap((folder) => hipNames.map((name) => join(folder, name)))
    .filter((path) => existsSync(path));
}

/**
 * HIP's libraries, best first. A bare name leaves the search to the loader. `root` stands for `/` in
 * the system's own folders.
 */
export function findHipLibraries(root = '/'): string[] {
  const pythons = which.sync('python3', { all: true, nothrow: true }) ?? [];
  const environments = setAmong('VIRTUAL_ENV', 'CONDA_PREFIX');
  const system = ['usr/local', 'usr'].map((prefix) => join(root, prefix));
  const pythonPrefixes = [
    ...environments,
    ...pythons.map((python) => dirname(dirname(python))),
    join(homedir(), '.local'),
    ...system,
  ];
  const installed = [
    ...pythonPrefixes.flatMap(wheelsIn),
    ...environments,
    ...[join(root, 'opt/rocm'), ...versionsIn(join(root, 'opt'), /^rocm-\d/)].flatMap(withCores),
    ...system,
  ];
  const named = hipLibrariesIn(setAmong('ROCM_PATH', 'HIP_PATH').flatMap(withCores));
  return [...new Set([...named, ...hipNames, ...hipLibrariesIn(installed)])];
}

/** From ROCm 7 on, the runtime's own library no longer has the compiler. */
export function hiprtcBeside(runtime: string): string {
  const folder = dirname(runtime);
  const twin = join(folder, basename(runtime).replace('amdhip64', 'hiprtc'));
  if (existsSync(twin)) return twin;
  const other = readdirSync(folder).find((name) => name.startsWith('libhiprtc.so'));
  return other ? join(folder, other) : runtime;
}

export const isSystemLibrary = (name: string): boolean =>
  /^lib(c|m|stdc\+\+|gomp|pthread)\.so/.test(name);
