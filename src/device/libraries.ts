// Where the GPU vendors' runtimes are installed.
import { existsSync, readdirSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import which from 'which';
import { resolveOptions } from '../sanitize/options.js';

export type GpuKind = 'hip' | 'cuda';

const hipNames = ['libamdhip64.so.7', 'libamdhip64.so.6'];
const libraryFolders = ['lib', 'lib64', 'lib/x86_64-linux-gnu', 'lib/aarch64-linux-gnu'];

/** The entries of a folder that match, newest version first. A folder that cannot be read has none. */
function versionsIn(folder: string, pattern: RegExp): string[] {
  let names: string[];
  try {
    names = readdirSync(folder);
  } catch {
    return [];
  }
  const { compare } = new Intl.Collator('en', { numeric: true });
  return names
    .filter((name) => pattern.test(name))
    .sort((a, b) => compare(b, a))
    .map((name) => join(folder, name));
}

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

const setAmong = (...variables: string[]): string[] =>
  variables.flatMap((variable) => process.env[variable] || []);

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

/** The libraries to try for a kind of GPU, of which the first that exists is loaded. */
export function librariesFor(kind: GpuKind): string[] {
  const { hipLibrary, cudaLibrary } = resolveOptions();
  if (kind === 'cuda') return [cudaLibrary || 'libcuda.so.1'];
  return hipLibrary ? [hipLibrary] : findHipLibraries();
}
