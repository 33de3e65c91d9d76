/** The least of the values that are known. */
export function leastOf(...values: (number | null)[]): number | null {
  const known = values.filter((value) => value !== null);
  return known.length > 0 ? Math.min(...known) : null;
}

export function sumOf<T>(items: readonly T[], amountOf: (item: T) => number): number {
  return items.reduce((total, item) => total + amountOf(item), 0);
}

/** Is 0 for no items. Unlike a spread into `Math.max`, it takes any number of them. */
export function mostOf<T>(items: readonly T[], amountOf: (item: T) => number): number {
  return items.reduce((most, item) => Math.max(most, amountOf(item)), 0);
}

/** The map's value for `key`, which `create` makes if there is none yet. */
export function entryOf<Key, Value>(
  map: { get(key: Key): Value | undefined; set(key: Key, value: Value): unknown },
  key: Key,
  create: () => NoInfer<Value>,
): Value {
  const known = map.get(key);
  if (known !== undefined) return known;
  const made = create();
  map.set(key, made);
  return made;
}
