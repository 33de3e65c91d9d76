import type { Span } from '../kernel-call.js';

/** The bytes of one buffer that one submit reads and writes. Each list is sorted and disjoint. */
export interface Touch {
  readonly reads: readonly Span[];
  readonly writes: readonly Span[];
}

function merged(spans: readonly Span[]): Span[] {
  const result: { begin: number; end: number }[] = [];
  for (const { begin, end } of spans.toSorted((a, b) => a.begin - b.begin)) {
    const last = result.at(-1);
    if (last && begin <= last.end) last.end = Math.max(last.end, end);
    else result.push({ begin, end });
  }
  return result;
}

export function touchOf({ reads = [], writes = [] }: Partial<Touch>): Touch {
  return { reads: merged(reads), writes: merged(writes) };
}

function overlap(some: readonly Span[], others: readonly Span[]): boolean {
  let [i, j] = [0, 0];
  for (let a = some[i], b = others[j]; a && b; a = some[i], b = others[j]) {
    if (a.end <= b.begin) i += 1;
    else if (b.end <= a.begin) j += 1;
    else return true;
  }
  return false;
}

/** Whether `later` must wait for `earlier`. */
export function conflict(earlier: Touch, later: Touch): boolean {
  return (
    overlap(earlier.writes, later.reads) ||
    overlap(earlier.reads, later.writes) ||
    overlap(earlier.writes, later.writes)
  );
}
