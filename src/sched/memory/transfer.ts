import type { Fence } from '../../device/fence.js';
import type { FencedBuffer } from './fenced-buffer.js';
import type { Heap } from './heap.js';

/** A value on its way to the host. Call one of the two methods, once. */
export interface Transfer {
  /** The wait for the value starts only once `after` has resolved. */
  take(after?: Promise<unknown>): Promise<Uint8Array>;
  /** Resolves once the transfer's memory is freed, and never rejects. */
  giveUp(): Promise<void>;
}

export function finishedTransfer(bytes: Uint8Array): Transfer {
  return { take: async () => bytes, giveUp: async () => {} };
}

/** A stream is copying the value to `staging`, and will be done at `fence`. */
export function stagedTransfer(heap: Heap, staging: FencedBuffer, fence: Fence): Transfer {
  const take = async (after: Promise<unknown> | undefined): Promise<Uint8Array> => {
    if (after) await after;
    await fence.wait();
    return staging.buffer.read();
  };
  return {
    take: (after) => heap.retireAfter(staging, take(after)),
    // Nothing is lost: a stream's failure comes up again at the next call, and a finding still counts.
    giveUp: () => heap.retireAfter(staging, fence.wait()).catch(() => {}),
  };
}
