/** The least of the values that are known. */
export function leastOf(...values: (number | null)[]): number | null {
  const known = values.filter((value) => value !== null);
  return known.length > 0 ? Math.min(...known) : null;
}

export function sumOf<T>(items: readonly T[], amountOf: (item: T) => number = Number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}

/** Is 0 for no items. Unlike a spread into `Math.max`, it takes any number of them. */
export function mostOf<T>(items: readonly T[], amountOf: (item: T) => number): number {
  return items.reduce((most, item) => Math.max(most, amountOf(item)), 0);
}

export function alignUp(offset: number, alignment: number): number {
  return Math.ceil(offset / alignment) * alignment;
}

/** The bytes, or elements, from `begin` up to `end`. */
export interface Span {
  readonly begin: number;
  readonly end: number;
}

export function product(numbers: readonly number[]): number {
  return numbers.reduce((total, factor) => total * factor, 1);
}
