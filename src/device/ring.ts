import { addon } from '../addon.js';
import { OutOfMemoryError } from '../errors.js';
import type { DeviceBuffer } from './buffer.js';
import type { Device } from './device.js';
import type { Fence } from './fence.js';

/** The cap and the counters that several rings share. A ring's first slot is not counted. */
export class RingPool {
  bytes = 0;
  slotWaits = 0;

  constructor(
    readonly device: Device,
    readonly cap: number,
  ) {}

  /** A further slot, or nothing at the cap or when memory is short. */
  tryAllocate(size: number, label: string): DeviceBuffer | undefined {
    if (this.bytes + size > this.cap) return undefined;
    try {
      const buffer = this.device.allocate('pinned', size, label);
      this.#count(size);
      return buffer;
    } catch (error) {
      if (error instanceof OutOfMemoryError) return undefined;
      throw error;
    }
  }

  free(buffer: DeviceBuffer): void {
    buffer.free();
    this.#count(-buffer.size);
  }

  #count(change: number): void {
    this.bytes += change;
    const session = this.device.sanitizer?.session;
    if (session) addon().addRingBytes(session.handle, change);
  }
}

interface Slot {
  readonly buffer: DeviceBuffer;
  /** After the last work that uses the buffer. */
  fence?: Fence;
}

/**
 * Pinned copies of one input, each released by its own fence. It never hands out a slot whose
 * fence is pending: when it cannot move on, it waits. Calls must not overlap.
 */
export class FencedRing {
  readonly #pool: RingPool;
  readonly #slots: Slot[];
  #depth: number;
  #current: Slot;

  constructor(pool: RingPool, depth: number, size: number, label: string) {
    this.#pool = pool;
    this.#depth = depth;
    this.#current = { buffer: pool.device.allocate('pinned', size, label) };
    this.#slots = [this.#current];
  }

  /** The slot that was acquired last. */
  get buffer(): DeviceBuffer {
    return this.#current.buffer;
  }

  get fence(): Fence | undefined {
    return this.#current.fence;
  }

  /** Call after each submit that uses the current slot. All must be on one stream. */
  releaseAt(fence: Fence): void {
    this.#current.fence = fence;
  }

  /** Makes the current slot one that the host may write. */
  async acquire(): Promise<void> {
    // Staying put while nothing is pending keeps addresses fixed, and cached programs valid.
    if (!this.#current.fence?.pending) return;
    const next = this.#next();
    if (next.fence?.pending) {
      this.#pool.slotWaits += 1;
      await next.fence.wait();
    }
    this.#current = next;
  }

  /** Stays on the current slot for good, because somebody holds its address. */
  pin(): void {
    this.#depth = 1;
  }

  /** The caller has waited for all work that uses the ring. */
  free(): void {
    const [first, ...further] = this.#slots.splice(0);
    first?.buffer.free();
    for (const { buffer } of further) this.#pool.free(buffer);
  }

  #next(): Slot {
    if (this.#depth === 1) return this.#current;
    const position = this.#slots.indexOf(this.#current) + 1;
    if (position === this.#slots.length && position < this.#depth) {
      const buffer = this.#pool.tryAllocate(this.buffer.size, this.buffer.label);
      if (buffer) this.#slots.push({ buffer });
    }
    return this.#slots[position % this.#slots.length] as Slot;
  }
}
