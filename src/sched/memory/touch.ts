import type { Span } from '../../numbers.js';

/** The bytes of one buffer that one submit reads and writes. Each list is sorted and disjoint. */
export interface Touch {
  readonly reads: readonly Span[];
  readonly writes: readonly Span[];
}

/** Gives the list, still sorted and disjoint. That is the same one, unless it was empty. */
export function withSpan(spans: Span[], begin: number, end: number): Span[] {
  // A push would reserve room for 17, and most lists are one weight's.
  if (spans.length === 0) return [{ begin, end }];
  let first = 0;
  for (let past = spans.length; first < past; ) {
    const middle = (first + past) >> 1;
    if ((spans[middle] as Span).end < begin) first = middle + 1;
    else past = middle;
  }
  const next = spans[first];
  if (next && next.begin <= begin && end <= next.end) return spans;

  const joined = { begin: Math.min(begin, next?.begin ?? begin), end };
  let past = first;
  for (let span = spans[past]; span && span.begin <= end; span = spans[++past])
    joined.end = Math.max(end, span.end);
  spans.splice(first, past - first, joined);
  return spans;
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
