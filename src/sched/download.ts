import type { DeviceBuffer } from '../device/buffer.js';
import { asElements, type ElementArray, type ElementType } from '../device/elements.js';
import type { Fence } from '../device/fence.js';
import type { Backend } from './backend.js';

/** @internal */
export interface Transfer {
  staging: DeviceBuffer;
  fence: Fence;
}

/** A tensor's value on its way to the host. It has memory of its own, which no compute touches. */
export class Download<Type extends ElementType = ElementType> {
  readonly #backend: Backend;
  readonly #type: Type;
  readonly #transfer: Promise<Transfer>;
  #elements: Promise<ElementArray<Type>> | undefined;

  /** @internal */
  constructor(backend: Backend, type: Type, transfer: Promise<Transfer>) {
    this.#backend = backend;
    this.#type = type;
    this.#transfer = transfer;
    transfer.catch(() => {}); // `read` reports the failure, which may be much later.
  }

  /** Waits for the value, and for no later work. The array is the caller's to keep. */
  async read(): Promise<ElementArray<Type>> {
    this.#elements ??= this.#backend.call('Download.read', async () => {
      const { staging, fence } = await this.#transfer;
      try {
        await fence.wait();
        return asElements(this.#type, staging.read());
      } finally {
        this.#backend.retire(staging, fence);
      }
    });
    return this.#elements;
  }
}
