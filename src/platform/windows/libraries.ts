// Where the GPU vendors' runtimes and compilers are installed.
import { existsSync } from 'node:fs';
import { basename, delimiter, dirname, join } from 'node:path';
import which from 'which';
import { CompileError } from '../../errors.js';
import { setAmong, versionsIn } from '../looking.js';

/** A bare name is looked for in System32, where the drivers put their DLLs. */
export const cudaLibraryName: string = 'nvcuda.dll';
const hipNames = ['amdhip64_7.dll', 'amdhip64_6.dll'];

export const toolchain = {
  nvcc: ['nvcc', ...setAmong('CUDA_PATH').map((prefix) => join(prefix, 'bin', 'nvcc.exe'))],
  cxx: ['g++', 'c++'],
  moduleFlags: ['-shared', '-static'],
  // The loader and the compiler would each add a suffix of their own to a name that has none.
  moduleSuffix: '.dll',
};

const namedFolders = (): string[] =>
  setAmong('ROCM_PATH', 'HIP_PATH').map((prefix) => join(prefix, 'bin'));

/** The folders of AMD's pip wheels, of its SDKs with the newest first, and of the PATH. */
function installedFolders(): string[] {
  const pythons = which.sync('python', { all: true, nothrow: true }) ?? [];
  const wheels = [...setAmong('VIRTUAL_ENV', 'CONDA_PREFIX'), ...pythons.map(dirname)].flatMap(
    (prefix) => versionsIn(join(prefix, 'Lib', 'site-packages'), /^_rocm_sdk_core/),
  );
  const sdks = setAmong('ProgramFiles').flatMap((folder) =>
    versionsIn(join(folder, 'AMD', 'ROCm'), /^\d/),
  );
  return [
    ...[...wheels, ...sdks].map((prefix) => join(prefix, 'bin')),
    ...setAmong('PATH').flatMap((list) => list.split(delimiter).filter(Boolean)),
  ];
}

const hipLibrariesIn = (folders: string[]): string[] =>
  folders.flatMap((folder) => hipNames.map((name) => join(folder, name))).filter(existsSync);

export function findHipLibraries(): string[] {
  return [
    ...new Set([
      ...hipLibrariesIn(namedFolders()),
      ...hipNames,
      ...hipLibrariesIn(installedFolders()),
    ]),
  ];
}

/** The driver has only the runtime. The compiler comes with an SDK, under a name such as `hiprtc0701.dll`. */
export function hiprtcBeside(runtime: string): string {
  const major = /_(\d+)\.dll$/i.exec(basename(runtime))?.[1]?.padStart(2, '0') ?? '';
  const [found] = [dirname(runtime), ...namedFolders(), ...installedFolders()].flatMap((folder) =>
    versionsIn(folder, new RegExp(`^hiprtc(${major}\\d*)?\\.dll$`, 'i')),
  );
  if (found) return found;
  throw new CompileError(
    `kernels need the hiprtc that goes with ${basename(runtime)}, which is not found; install that release of AMD's HIP SDK, or set HIP_PATH to its folder`,
  );
}

export const isSystemLibrary = (name: string): boolean =>
  /^(ntdll\.|kernel32\.|kernelbase\.|ucrtbase|msvc[rp]|vcruntime|libstdc\+\+-)/i.test(name);
