import { asElements, type ElementArray, type ElementType } from '../device/elements.js';
import type { Fence } from '../device/fence.js';
import type { CallQueue } from './call-queue.js';
import type { FencedBuffer } from './memory/fenced-buffer.js';
import type { Heap } from './memory/heap.js';

/** @internal The value, or the memory that a stream is copying it to. */
export type Transfer = { bytes: Uint8Array } | { staging: FencedBuffer; fence: Fence };

/** A tensor's value on its way to the host. It has memory of its own, which no compute touches. */
export class Download<Type extends ElementType = ElementType> {
  readonly #calls: CallQueue;
  readonly #heap: Heap;
  readonly #type: Type;
  readonly #transfer: Promise<Transfer>;
  #elements: Promise<ElementArray<Type>> | undefined;

  /** @internal */
  constructor(calls: CallQueue, heap: Heap, type: Type, transfer: Promise<Transfer>) {
    this.#calls = calls;
    this.#heap = heap;
    this.#type = type;
    this.#transfer = transfer;
    transfer.catch(() => {}); // `read` reports the failure, which may be much later.
  }

  /** Waits for the value, and for no later work. The array is the caller's to keep. */
  async read(): Promise<ElementArray<Type>> {
    this.#elements ??= this.#calls.call('Download.read', async () =>
      asElements(this.#type, await this.#bytes()),
    );
    return this.#elements;
  }

  async #bytes(): Promise<Uint8Array> {
    const transfer = await this.#transfer;
    if ('bytes' in transfer) return transfer.bytes;
    try {
      await transfer.fence.wait();
      return transfer.staging.buffer.read();
    } finally {
      this.#heap.retire(transfer.staging);
    }
  }
}
