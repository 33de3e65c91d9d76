import { isOnHost } from '../../device/buffer.js';
import { Ring, type RingBudget } from '../../device/ring.js';
import { OutOfMemoryError } from '../../errors.js';
import type { Space } from '../backend.js';
import { FencedBuffer } from './fenced-buffer.js';

/** @internal Owns all of a scheduler's memory, and frees none of it under pending work. */
export class Heap {
  readonly #live = new Set<FencedBuffer>();
  readonly #retired = new Set<FencedBuffer>();
  #mayOverflow = true;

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
      : allocator.allocateAs(policy, size, label);
    const memory = new FencedBuffer(buffer, space);
    this.#live.add(memory);
    return memory;
  }

  ring(space: Space, size: number, label: string, depth: number): Ring<FencedBuffer> {
    return new Ring(this.budget, depth, size, () => this.allocate(space, size, label));
  }

  /** Runs `allocate`. If memory is short, it waits for the retired buffers and tries once more. */
  async withRoom<T>(allocate: () => T): Promise<T> {
    if (this.#retired.size === 0) return allocate();
    // Managed memory would stay in use long after the wait that could have spared it.
    this.#mayOverflow = false;
    try {
      return allocate();
    } catch (error) {
      if (!(error instanceof OutOfMemoryError)) throw error;
    } finally {
      this.#mayOverflow = true;
    }
    for (const memory of [...this.#retired]) await memory.wait();
    this.sweep();
    return allocate();
  }

  /** Frees it once the host has waited for its work, without waiting for that here. */
  retire(memory: FencedBuffer): void {
    if (memory.pending) this.#retired.add(memory);
    else this.#free(memory);
  }

  sweep(): void {
    for (const memory of this.#retired) if (!memory.pending) this.#free(memory);
  }

  /** The caller has ended every stream. */
  freeAll(): void {
    for (const memory of this.#live) this.#free(memory);
  }

  #free(memory: FencedBuffer): void {
    if (!this.#live.has(memory)) return;
    memory.buffer.release();
    this.#live.delete(memory);
    this.#retired.delete(memory);
    this.budget.release(memory);
  }
}
