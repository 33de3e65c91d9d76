import type { Fence } from '../../device/fence.js';
import type { FencedBuffer } from './fenced-buffer.js';
import type { Heap } from './heap.js';

/** @internal A value on its way to the host. Call one of the two methods, once. */
export interface Transfer {
  take(): Promise<Uint8Array>;
  /** Resolves once its memory is freed, and never rejects. */
  giveUp(): Promise<void>;
}

/** @internal */
export function finishedTransfer(bytes: Uint8Array): Transfer {
  return { take: async () => bytes, giveUp: async () => {} };
}

/** @internal A stream is copying the value to `staging`, and will be done at `fence`. */
export function stagedTransfer(heap: Heap, staging: FencedBuffer, fence: Fence): Transfer {
  const finish = async <T>(use: () => T): Promise<T> => {
    try {
      await fence.wait();
      return use();
    } finally {
      heap.retire(staging);
    }
  };
  return {
    take: () => finish(() => staging.buffer.read()),
    // Nothing is lost: a stream's failure comes up again at the next call, and a finding still counts.
    giveUp: () => finish(() => {}).catch(() => {}),
  };
}
