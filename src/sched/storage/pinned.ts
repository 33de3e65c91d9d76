import type { DeviceBuffer } from '../../device/buffer.js';
import type { Fence } from '../../device/fence.js';
import type { FencedRing } from '../../device/ring.js';
import type { Fill, Storage } from './storage.js';

function carry(from: DeviceBuffer, to: DeviceBuffer, offset: number, size: number): void {
  if (size === 0) return;
  from.lend('reads', { offset, size }, (old) =>
    to.write((next) => next.set(old), { offset, size }),
  );
}

/** Pinned memory that the device reads in place. A write goes to a slot that it is not reading. */
export class PinnedStorage implements Storage {
  lastUse: Fence | undefined;

  constructor(protected readonly ring: FencedRing) {}

  get buffer(): DeviceBuffer {
    return this.ring.buffer;
  }

  get fence(): Fence | undefined {
    return this.ring.fence;
  }

  async write(offset: number, size: number, fill: Fill): Promise<void> {
    const previous = this.buffer;
    await this.ring.acquire();
    if (this.buffer !== previous) {
      carry(previous, this.buffer, 0, offset);
      carry(previous, this.buffer, offset + size, previous.size - offset - size);
    }
    this.buffer.write(fill, { offset, size });
  }

  map(): Uint8Array {
    this.ring.pin();
    return this.buffer.map();
  }

  upload(): undefined {}

  usedUntil(fence: Fence): void {
    this.lastUse = fence;
    this.ring.releaseAt(fence);
  }

  free(): void {
    this.ring.free();
  }
}

/** The `direct` policy, which is the bug: the host writes whether or not the device has read. */
export class UnfencedStorage extends PinnedStorage {
  override async write(offset: number, size: number, fill: Fill): Promise<void> {
    this.buffer.write(fill, { offset, size });
  }
}
