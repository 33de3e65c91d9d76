import { UsageError } from '../../errors.js';
import type { Space } from '../backend.js';
import { copyBetween, type FencedBuffer, submit } from './fenced-buffer.js';
import type { Heap } from './heap.js';
import type { Fill, Storage } from './storage.js';

/** Device memory. A write is staged, and copied behind the work that is already queued. */
export class DeviceStorage implements Storage {
  readonly current: FencedBuffer;
  readonly canMove = false;
  readonly written: undefined;
  readonly #heap: Heap;

  constructor(
    heap: Heap,
    readonly space: Space,
    size: number,
    label: string,
  ) {
    this.#heap = heap;
    this.current = heap.allocate(space, size, label);
  }

  async write(offset: number, size: number, fill: Fill): Promise<void> {
    const { owner } = this.space;
    const { label } = this.current.buffer;
    const heap = this.#heap;
    const room = heap.withRoom(() => heap.allocate(owner.hostMemory, size, label));
    const staging = room instanceof Promise ? await room : room;
    try {
      staging.buffer.write(fill);
      const from = { memory: { current: staging }, offset: 0 };
      await submit(copyBetween(owner, from, { memory: this, offset }, size));
      // Without this wait, loading a model would hold all of it twice.
      await staging.wait();
    } finally {
      heap.retire(staging);
    }
  }

  map(): never {
    const { label } = this.current.buffer;
    throw new UsageError(`'${label}' is in device memory, which the host cannot map`);
  }

  async free(): Promise<void> {
    await this.current.wait();
    this.#heap.retire(this.current);
  }
}
