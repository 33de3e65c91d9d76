import { inspect } from 'node:util';
import { UsageError } from './errors.js';

/** A short rendering of any value, for an error message. */
export function show(value: unknown): string {
  return inspect(value, {
    depth: 0,
    breakLength: Infinity,
    maxStringLength: 80,
    maxArrayLength: 8,
  });
}

export function requireCount(what: string, value: number, least = 0): number {
  if (!Number.isSafeInteger(value) || value < least) {
    throw new UsageError(`${what} must be a whole number of at least ${least}, not ${show(value)}`);
  }
  return value;
}

export function requireString(what: string, value: string): string {
  if (typeof value !== 'string')
    throw new UsageError(`${what} must be a string, not ${show(value)}`);
  return value;
}

export function requireFunction(what: string, value: unknown): void {
  if (typeof value !== 'function') {
    throw new UsageError(`${what} must be a function, not ${show(value)}`);
  }
}

export function isThenable(value: unknown): value is PromiseLike<unknown> {
  return typeof (value as PromiseLike<unknown> | undefined)?.then === 'function';
}

/** Checks what a callback returned that was lent memory for its own duration. */
export function requireSynchronousFill(result: unknown): void {
  if (!isThenable(result)) return;
  // The rest of the callback fails on its detached view, which must not end the process as well.
  if (result instanceof Promise) result.catch(() => {});
  throw new UsageError('fill must not be async: its view is detached when it returns');
}

export function requireChoice<T>(what: string, value: T, choices: readonly T[]): T {
  if (!choices.includes(value)) {
    throw new UsageError(`${what} must be one of ${choices.join(', ')}, not ${show(value)}`);
  }
  return value;
}

export function requireInstance(
  what: string,
  value: unknown,
  type: abstract new (...args: never[]) => unknown,
): void {
  if (!(value instanceof type)) {
    throw new UsageError(`${what} must be a ${type.name}, not ${show(value)}`);
  }
}

export function requireObject<T extends object>(what: string, value: T): T {
  if (typeof value !== 'object' || value === null) {
    throw new UsageError(`${what} must be an object, not ${show(value)}`);
  }
  return value;
}

/** Refuses unknown keys: a misspelt option would otherwise be ignored in silence. */
export function requireOptions<T extends object>(
  what: string,
  options: T,
  keys: readonly (keyof T & string)[],
): T {
  requireObject(what, options);
  for (const key of Object.keys(options)) requireChoice<string>(`a key of ${what}`, key, keys);
  return options;
}

/** Checks that `size` units at `offset` lie within `available`. */
export function requireWithin(what: string, offset: number, size: number, available: number): void {
  const end = requireCount('an offset', offset) + requireCount('a size', size);
  if (end > available) {
    throw new UsageError(`[${offset}, ${end}) is outside ${what}, which ends at ${available}`);
  }
}
