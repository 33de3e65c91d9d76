/** The calls of one synchronous run of code. To await one is to await them all. */
export interface Burst {
  readonly serial: number;
  /** Only an unused write makes it matter who has awaited a burst, so sets drop one that has none. */
  unusedWrites: number;
}

/**
 * An immutable set, as a trie on the serials' bits, lowest first. Every promise carries a set, so
 * sets share their subtrees, and a union visits only those that differ. A new burst takes the place
 * of any spent one in its way, which keeps a long run's sets small.
 */
export type Bursts = Burst | { readonly halves: readonly [Bursts, Bursts] } | undefined;

/** Each subtree's known subsets, or each `await` of one old promise would compare them all again. */
const subsets = new WeakMap<object, WeakSet<object>>();

const halfOf = ({ serial }: Burst, depth: number): number => Math.floor(serial / 2 ** depth) % 2;

function halvesOf(set: NonNullable<Bursts>, depth: number): readonly [Bursts, Bursts] {
  if ('halves' in set) return set.halves;
  return halfOf(set, depth) === 0 ? [set, undefined] : [undefined, set];
}

const isSpent = (set: NonNullable<Bursts>): boolean => 'serial' in set && set.unusedWrites === 0;

export function union(some: Bursts, others: Bursts, depth = 0): Bursts {
  if (!others || some === others || isSpent(others) || (some && subsets.get(some)?.has(others)))
    return some;
  if (!some || isSpent(some) || subsets.get(others)?.has(some)) return others;
  const [a, b] = [halvesOf(some, depth), halvesOf(others, depth)];
  const halves = [union(a[0], b[0], depth + 1), union(a[1], b[1], depth + 1)] as const;
  const isSame = ([even, odd]: typeof halves): boolean => even === halves[0] && odd === halves[1];
  if (!isSame(a) && !isSame(b)) return { halves };
  const [whole, part] = isSame(b) ? [others, some] : [some, others];
  subsets.set(whole, (subsets.get(whole) ?? new WeakSet()).add(part));
  return whole;
}

export function includes(set: Bursts, burst: Burst, depth = 0): boolean {
  if (!set || 'serial' in set) return set === burst;
  return includes(set.halves[halfOf(burst, depth)], burst, depth + 1);
}
