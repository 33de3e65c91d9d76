import { OutOfMemoryError } from '../errors.js';
import type { BufferType } from './buffer-type.js';

/** The sizes that a virtual device is given. One that is left out has no bound of its own. */
export interface PoolSizes {
  carveOut?: number | undefined;
  hostMemory?: number | undefined;
}

/** Gives the result of `allocate`, or nothing if memory is short. */
export function ifRoom<T>(allocate: () => T): T | undefined {
  try {
    return allocate();
  } catch (error) {
    if (error instanceof OutOfMemoryError) return undefined;
    throw error;
  }
}

/** What a device's buffers take, of its own memory and of the host's. */
export class Pools {
  readonly used: Record<BufferType, number> = { host: 0, pinned: 0, device: 0, managed: 0 };
  /** Each frees memory that is kept only for speed, and says whether there was any. */
  readonly reclaimers: Set<() => boolean> = new Set();

  constructor(readonly sizes: PoolSizes = {}) {}

  /** The room is infinite, unless the device is virtual and was given a size for that pool. */
  roomFor(type: BufferType): number {
    const { carveOut = Infinity, hostMemory = Infinity } = this.sizes;
    const { host, pinned, device, managed } = this.used;
    return type === 'device' ? carveOut - device : hostMemory - host - pinned - managed;
  }

  requireRoom(type: BufferType, size: number): void {
    if (size > this.roomFor(type)) throw new OutOfMemoryError('the pool is full');
  }

  /** Runs `allocate`. If memory is short and some can be reclaimed, it tries once more. */
  reclaiming<T>(allocate: () => T): T {
    try {
      return allocate();
    } catch (error) {
      if (!(error instanceof OutOfMemoryError)) throw error;
      if ([...this.reclaimers].filter((reclaim) => reclaim()).length === 0) throw error;
      return allocate();
    }
  }
}
