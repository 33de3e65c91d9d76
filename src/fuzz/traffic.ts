import fc from 'fast-check';
import type { Timing } from '../index.js';
import { timings, weighted } from './arbitraries.js';

/** Times count in turns of an `Interleaving`. */
export interface Client {
  /** An index into the requests. */
  request: number;
  /** The time since the client before arrived. With 0, both arrive in one run of code. */
  delay: number;
  /** The time from the client's arrival until it cancels, if it does. */
  patience: number | null;
}

/** One run of a server. */
export interface Traffic {
  clients: Client[];
  chunkSize: number;
  timing: Timing;
  order: fc.Scheduler;
}

/** Traffic shrinks towards few clients that arrive together, never cancel, and need few chunks. */
export function traffics(limits: {
  requests: number;
  clients: number;
  chunkSize: number;
}): fc.Arbitrary<Traffic> {
  const turns = fc.oneof({ withCrossShrink: true }, fc.nat(2), fc.nat(12));
  const client = fc.record({
    request: fc.nat(limits.requests - 1),
    delay: turns,
    patience: weighted<number | null>([3, fc.constant(null)], [1, turns]),
  });
  return fc.record({
    clients: fc.array(client, { minLength: 1, maxLength: limits.clients, size: 'max' }),
    chunkSize: fc.nat(limits.chunkSize - 1).map(
      (less) => limits.chunkSize - less,
      (size) => limits.chunkSize - Number(size),
    ),
    timing: timings(),
    order: fc.scheduler(),
  });
}
