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

export function mustBe(what: string, wanted: string, value: unknown): UsageError {
  return new UsageError(`${what} must be ${wanted}, not ${show(value)}`);
}

export function requireCount(what: string, value: number, least = 0): number {
  if (!Number.isSafeInteger(value) || value < least)
    throw mustBe(what, `a whole number of at least ${least}`, value);
  return value;
}

export function requireString(what: string, value: string): string {
  if (typeof value !== 'string') throw mustBe(what, 'a string', value);
  return value;
}

export function requireFunction(what: string, value: unknown): void {
  if (typeof value !== 'function') throw mustBe(what, 'a function', value);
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
  if (!choices.includes(value)) throw mustBe(what, `one of ${choices.join(', ')}`, value);
  return value;
}

export function requireInstance(
  what: string,
  value: unknown,
  type: abstract new (...args: never[]) => unknown,
): void {
  if (!(value instanceof type)) throw mustBe(what, `a ${type.name}`, value);
}

export function requireObject<T extends object>(what: string, value: T): T {
  if (typeof value !== 'object' || value === null) throw mustBe(what, 'an object', value);
  return value;
}

export function requireSome(what: string, list: readonly unknown[]): void {
  if (!Array.isArray(list) || list.length === 0) throw mustBe(what, 'a list of at least one', list);
}

/** Refuses unknown keys: a misspelt option would otherwise be ignored in silence. */
export function requireOptions<T extends object>(
  options: T,
  keys: readonly (keyof T & string)[],
  what = 'the options',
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
