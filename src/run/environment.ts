import type { OptionOverrides } from '../addon.js';
import { preloadVariables, type RuntimeChoice } from '../platform/index.js';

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
  runtimes: RuntimeChoice,
): Record<string, string> {
  const pairs = Object.entries(settings).filter(([, value]) => value !== undefined);
  return {
    ...preloadVariables(library, runtimes),
    HOSTFENCE_OPTIONS: joined(process.env.HOSTFENCE_OPTIONS, ...pairs.map(pairOf)),
  };
}
