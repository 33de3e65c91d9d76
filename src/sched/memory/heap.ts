import { isOnHost } from '../../device/buffer-type.js';
import { Ring, type RingBudget } from '../../device/ring.js';
import { OutOfMemoryError } from '../../errors.js';
import type { Space } from '../backend.js';
import { FencedBuffer } from './fenced-buffer.js';

/** Owns all of a scheduler's memory, and frees none of it under pending work. */
export class Heap {
  readonly #live = new Set<FencedBuffer>();
  readonly #retired = new Set<FencedBuffer>();
  /** The last uses of buffers that are about to be retired. */
  readonly #lastUses = new Set<Promise<unknown>>();
  /** Each slot that a ring has added to its first, with that ring. */
  readonly #furtherSlots = new Map<FencedBuffer, Ring<FencedBuffer>>();
  #mayOverflow = true;
  #isRingGrowing = false;

  constructor(readonly budget: RingBudget) {}

  allocate(space: Space, size: number, label: string): FencedBuffer {
    const { owner, type } = space;
    const { allocator } = owner;
    const policy =
      type === 'managed'
        ? type
        : this.#mayOverflow || allocator.policy !== 'overflow'
          ? allocator.policy
          : 'device';
    const buffer = isOnHost(type)
      ? owner.device.allocate(type, size, label)
      : owner.device.pools.reclaiming(() => allocator.allocateAs(policy, size, label));
    const memory = new FencedBuffer(buffer, space);
    this.#live.add(memory);
    return memory;
  }

  ring(space: Space, size: number, label: string, depth: number): Ring<FencedBuffer> {
    let ring: Ring<FencedBuffer> | undefined;
    ring = new Ring(this.budget, depth, size, () => {
      if (!ring) return this.allocate(space, size, label);
      this.#isRingGrowing = true;
      try {
        const slot = this.allocate(space, size, label);
        this.#furtherSlots.set(slot, ring);
        return slot;
      } finally {
        this.#isRingGrowing = false;
      }
    });
    return ring;
  }

  /** Frees the rings' idle slots, and says whether there were any. */
  readonly reclaim = (): boolean => {
    // Rings that could take each other's slots would do so at every write.
    if (this.#isRingGrowing) return false;
    const idle = this.#grownRings().flatMap((ring) => ring.removeIdle());
    for (const slot of idle) this.#free(slot);
    return idle.length > 0;
  };

  /**
   * Runs `allocate`. If memory is short, it waits for the buffers that are on their way out and for
   * the rings' spare slots, and tries once more. Only then does it give a promise.
   */
  withRoom<T>(allocate: () => T): T | Promise<T> {
    if (this.#retired.size + this.#lastUses.size + this.#furtherSlots.size === 0) return allocate();
    // Managed memory would stay in use long after the wait that could have spared it.
    this.#mayOverflow = false;
    try {
      return allocate();
    } catch (error) {
      if (!(error instanceof OutOfMemoryError)) throw error;
    } finally {
      this.#mayOverflow = true;
    }
    return this.#makeRoom().then(allocate);
  }

  /** Frees `memory` once the host has waited for its work, without waiting for that here. */
  retire(memory: FencedBuffer): void {
    if (memory.pending) this.#retired.add(memory);
    else this.#free(memory);
  }

  /** Retires `memory` once `lastUse` has settled, and settles likewise. */
  retireAfter<T>(memory: FencedBuffer, lastUse: Promise<T>): Promise<T> {
    const retired = lastUse.finally(() => {
      this.#lastUses.delete(retired);
      this.retire(memory);
    });
    this.#lastUses.add(retired);
    return retired;
  }

  /** Waits for the last uses that have begun, and frees what is no longer pending. */
  async settle(): Promise<void> {
    await Promise.allSettled(this.#lastUses);
    this.sweep();
  }

  sweep(): void {
    for (const memory of this.#retired) if (!memory.pending) this.#free(memory);
  }

  /** The caller has ended every stream. */
  freeAll(): void {
    for (const memory of this.#live) this.#free(memory);
  }

  #grownRings(): Ring<FencedBuffer>[] {
    return [...new Set(this.#furtherSlots.values())];
  }

  async #makeRoom(): Promise<void> {
    await Promise.allSettled(this.#lastUses);
    const spare = this.#grownRings().flatMap(({ slots, current }) =>
      slots.filter((slot) => slot !== current),
    );
    for (const memory of [...this.#retired, ...spare]) await memory.wait();
    this.sweep();
  }

  #free(memory: FencedBuffer): void {
    if (!this.#live.has(memory)) return;
    memory.buffer.release();
    this.#live.delete(memory);
    this.#retired.delete(memory);
    this.#furtherSlots.delete(memory);
    this.budget.release(memory);
  }
}
