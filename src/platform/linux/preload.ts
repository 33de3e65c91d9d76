// How hostfence's library gets into a program that was not linked with it.
import { existsSync, symlinkSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import { builtFile, notBuilt } from '../../addon.js';
import { UsageError } from '../../errors.js';
import { show } from '../../validate.js';

export const preloadName = 'libhostfence_preload.so';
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
  return link;
}

export function checkedPreloadPath(library = builtLibrary()): string {
  if (isAbsolute(library) && !separators.test(library)) return library;
  throw new UsageError(
    `LD_PRELOAD needs an absolute path with no space or colon, not ${show(library)}; ` +
      'copy the library to one, and name that with --library',
  );
}

/** A second copy of hostfence would hook the first one's hooks, so `library` replaces any other. */
export function preloadVariables(library: string): Record<string, string> {
  const given = (process.env.LD_PRELOAD ?? '').split(separators);
  const others = given.filter((path) => path && !path.endsWith(preloadName));
  return { LD_PRELOAD: [...others, library].join(':') };
}
