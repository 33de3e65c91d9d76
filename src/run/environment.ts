import { existsSync } from 'node:fs';
import { builtFile, notBuilt, type OptionOverrides } from '../addon.js';

export const libraryName = 'libhostfence_preload.so';
/** The loader splits LD_PRELOAD at these, and has no quoting. */
export const preloadSeparators = /[\s:]/;

export function builtLibrary(): string {
  const library = builtFile(libraryName);
  if (!existsSync(library)) throw notBuilt(`${libraryName} is missing`);
  return library;
}

export function joined(...parts: (string | undefined)[]): string {
  return parts.filter(Boolean).join(':');
}

function pairOf([key, value]: [string, OptionOverrides[string]]): string {
  const text = String(typeof value === 'boolean' ? Number(value) : value);
  // The colon of `random:SEED` needs no quotes.
  if (key === 'timing' || /^[\w./+@-]*$/.test(text)) return `${key}=${text}`;
  return text.includes('"') ? `${key}='${text}'` : `${key}="${text}"`;
}

/** The variables that attach `library`. They add to those of this process. */
export function attachingVariables(
  library: string,
  settings: OptionOverrides,
): { LD_PRELOAD: string; HOSTFENCE_OPTIONS: string } {
  // A second copy of hostfence would hook the first one's hooks.
  const others = (process.env.LD_PRELOAD ?? '')
    .split(preloadSeparators)
    .filter((path) => !path.endsWith(libraryName));
  const pairs = Object.entries(settings).filter(([, value]) => value !== undefined);
  return {
    LD_PRELOAD: joined(...others, library),
    HOSTFENCE_OPTIONS: joined(process.env.HOSTFENCE_OPTIONS, ...pairs.map(pairOf)),
  };
}
