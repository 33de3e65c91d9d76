import type { DeviceBuffer } from '../../device/buffer.js';
import type { Ring } from '../../device/ring.js';
import type { Space } from '../backend.js';
import type { FencedBuffer } from './fenced-buffer.js';
import type { Heap } from './heap.js';
import type { Fill, Storage } from './storage.js';

function carry(from: DeviceBuffer, to: DeviceBuffer, offset: number, size: number): void {
  if (size === 0) return;
  from.lend('reads', { offset, size }, (old) =>
    to.write((next) => next.set(old), { offset, size }),
  );
}

/** Host memory. A write goes to a slot that no pending work uses. */
export class HostStorage implements Storage {
  readonly canMove: boolean;
  readonly #heap: Heap;
  readonly #ring: Ring<FencedBuffer>;

  constructor(
    heap: Heap,
    readonly space: Space,
    size: number,
    label: string,
    depth: number,
  ) {
    this.canMove = depth > 1;
    this.#heap = heap;
    this.#ring = heap.ring(space, size, label, depth);
  }

  get current(): FencedBuffer {
    return this.#ring.current;
  }

  get written(): FencedBuffer {
    return this.current;
  }

  write(offset: number, size: number, fill: Fill): Promise<void> | undefined {
    return this.#ring.acquire(({ buffer: previous }) => {
      const { buffer } = this.current;
      if (buffer !== previous) {
        carry(previous, buffer, 0, offset);
        carry(previous, buffer, offset + size, previous.size - offset - size);
      }
      buffer.write(fill, { offset, size });
    });
  }

  map(): Uint8Array {
    this.#ring.pin();
    return this.current.buffer.map();
  }

  async free(): Promise<void> {
    for (const slot of this.#ring.slots) await slot.wait();
    for (const slot of this.#ring.slots) this.#heap.retire(slot);
  }
}

/** The `direct` policy, which is the bug: the host writes whether or not it has been read. */
export class UnfencedStorage extends HostStorage {
  constructor(...args: ConstructorParameters<typeof HostStorage>) {
    super(...args);
    this.current.buffer.tracked?.advise(
      "use the 'ring' input policy, or await whenSafeToWrite() before the write",
    );
  }

  override write(offset: number, size: number, fill: Fill): undefined {
    this.current.buffer.write(fill, { offset, size });
  }
}
