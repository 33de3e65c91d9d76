// How hostfence's library gets into a program that was not linked with it.
import { existsSync, symlinkSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { builtFile, notBuilt } from '../../addon.js';
import { UsageError } from '../../errors.js';
import { show } from '../../validate.js';

export const preloadName: string = 'libhostfence_preload.so';
/** The libraries that stand for a vendor's are in this folder, beside the preloaded one. */
const frontsFolder = 'hostfence-runtime';
/** The loader splits LD_PRELOAD at these, and has no quoting. */
const separators = /[\s:]/;

function builtLibrary(): string {
  const library = builtFile(preloadName);
  if (!existsSync(library)) throw notBuilt(`${preloadName} is missing`);
  return library;
}

/** The library's path, or that of a link to it in `folder` if the loader cannot take its own. */
export function preloadPath(folder: string): string {
  const library = builtLibrary();
  if (!separators.test(library)) return library;
  const link = join(folder, preloadName);
  if (separators.test(link)) {
    throw new UsageError('set TMPDIR to a path with no space or colon, which LD_PRELOAD can take');
  }
  symlinkSync(library, link);
  symlinkSync(builtFile(frontsFolder), join(folder, frontsFolder));
  return link;
}

export function checkedPreloadPath(library = builtLibrary()): string {
  if (isAbsolute(library) && !separators.test(library)) return library;
  throw new UsageError(
    `LD_PRELOAD needs an absolute path with no space or colon, not ${show(library)}; ` +
      `copy the library to one, with the folder ${frontsFolder} beside it, and name that with --library`,
  );
}

/** Which of a program's GPU runtimes hostfence stands in for, or before. */
export interface RuntimeChoice {
  virtualCuda: boolean;
  virtualHip: boolean;
  checkRuntime: boolean;
}

/** Which release a program needs is not known beforehand, so it gets all of them. */
function frontsFor({ virtualCuda, virtualHip, checkRuntime }: RuntimeChoice): string[] {
  const releases = (name: string, ...majors: number[]): string[] =>
    majors.map((major) => `${name}.so.${major}`);
  const cuda = [...releases('libcudart', 12, 13), 'libcuda.so.1'];
  const blas = ['libcublas', 'libcublasLt'].flatMap((name) => releases(name, 12, 13));
  return [
    ...(checkRuntime ? [...cuda, 'libamdhip64.so.7'].map((name) => `check-${name}`) : []),
    ...(virtualCuda ? [...cuda, ...blas, 'libnvidia-ml.so.1'] : []),
    ...(virtualHip ? releases('libamdhip64', 7, 6) : []),
  ];
}

/** A second copy of hostfence would hook the first one's hooks, so `library` replaces any other. */
export function preloadVariables(library: string, runtimes: RuntimeChoice): Record<string, string> {
  const given = (process.env.LD_PRELOAD ?? '').split(separators);
  const others = given.filter(
    (path) => path && !path.endsWith(preloadName) && basename(dirname(path)) !== frontsFolder,
  );
  const fronts = frontsFor(runtimes).map((name) => join(dirname(library), frontsFolder, name));
  return { LD_PRELOAD: [...others, library, ...fronts].join(':') };
}

/** Why a run may have had no process with hostfence attached. */
export const whyNeverAttached: string =
  'the program never called a shared ggml; it has no ggml, or links it statically ' +
  '(link hostfence::ggml into it, or build it with -DBUILD_SHARED_LIBS=ON). For another CUDA or HIP program, add --virtual-cuda, --virtual-hip or --check-runtime';

/** What `hostfence env` tells its user beside the settings. */
export const deploymentAdvice: string[] = [];
