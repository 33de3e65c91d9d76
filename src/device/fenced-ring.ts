import { DisposedError, OutOfMemoryError, UsageError } from '../errors.js';
import { throwFirstRejection } from '../promises.js';
import { resolveOptions } from '../sanitize/options.js';
import { requireCount, requireFunction, requireOptions, show } from '../validate.js';
import { Fence } from './fence.js';
import { Ring, RingBudget, type Waitable } from './ring.js';

export interface FencedRingOptions<Slot> {
  /** Makes a slot. If it throws `OutOfMemoryError` or `RangeError`, the ring does with fewer. */
  allocate(): Slot;
  free?(slot: Slot): void;
  /** The bytes of one slot. */
  slotSize: number;
  /** The most slots, from 1 to 64. By default, the option `ring_depth`. */
  depth?: number;
  /** The most bytes beyond the first slot. By default, the option `ring_cap`. */
  cap?: number;
}

function waitableOf(fence: Fence | PromiseLike<unknown>): Waitable {
  // A copy, because the caller may record that fence again.
  if (fence instanceof Fence) return new Fence(fence.event);
  if (typeof fence?.then !== 'function') {
    throw new UsageError(`a fence is a Fence or a promise, not ${show(fence)}`);
  }
  const promised = {
    pending: true,
    async wait(): Promise<void> {
      await fence;
    },
  };
  // One that rejects stays pending, so that whoever needs its slot gets the failure.
  const resolved = (): void => {
    promised.pending = false;
  };
  fence.then(resolved, () => {});
  return promised;
}

class FencedSlot<Slot> implements Waitable {
  #fences: Waitable[] = [];

  constructor(readonly value: Slot) {}

  get pending(): boolean {
    return this.#fences.some(({ pending }) => pending);
  }

  add(fence: Waitable): void {
    this.#fences = [...this.#fences.filter(({ pending }) => pending), fence];
  }

  async wait(): Promise<void> {
    for (const fence of this.#fences) if (fence.pending) await fence.wait();
  }
}

/**
 * The scheduler's ring, for memory and fences of your own: acquire a slot, fill it, submit the work
 * that reads it, and release it at that work's fence.
 */
export class FencedRing<Slot> {
  readonly #budget: RingBudget;
  readonly #ring: Ring<FencedSlot<Slot>>;
  readonly #free: ((slot: Slot) => void) | undefined;
  #acquiring = false;
  #closing: Promise<void> | undefined;

  constructor(options: FencedRingOptions<Slot>) {
    const keys = ['allocate', 'free', 'slotSize', 'depth', 'cap'] as const;
    const { allocate, free, slotSize, depth, cap } = requireOptions(options, keys);
    requireFunction('allocate', allocate);
    if (free !== undefined) requireFunction('free', free);
    const { ringDepth, ringCap } = resolveOptions({ ring_depth: depth, ring_cap: cap });
    this.#free = free;
    this.#budget = new RingBudget(ringCap);
    this.#ring = new Ring(this.#budget, ringDepth, requireCount('slotSize', slotSize), () => {
      try {
        return new FencedSlot(allocate());
      } catch (cause) {
        // What a typed array throws when there is no room for it.
        throw cause instanceof RangeError ? new OutOfMemoryError(cause.message, { cause }) : cause;
      }
    });
  }

  /** `bytes` is what the ring holds beyond its first slot. */
  get stats(): { slots: number; slotWaits: number; bytes: number } {
    const { slotWaits, bytes } = this.#budget;
    return { slots: this.#ring.slots.length, slotWaits, bytes };
  }

  /**
   * A slot that no pending work uses. It is the same slot as last time unless that one has been
   * released at a fence that is still pending, so hold only one at a time.
   */
  async acquire(): Promise<Slot> {
    this.#requireReady('acquire');
    this.#acquiring = true;
    try {
      await this.#ring.acquire();
    } finally {
      this.#acquiring = false;
    }
    this.#requireReady('acquire'); // The ring may have been disposed meanwhile.
    return this.#ring.current.value;
  }

  /** The slot that was acquired last is in use until `fence`. Call it for each work that uses it. */
  releaseAt(fence: Fence | PromiseLike<unknown>): void {
    this.#requireReady('releaseAt');
    this.#ring.current.add(waitableOf(fence));
  }

  /** Waits for every slot's fences, and frees it. A slot whose wait fails is not freed. */
  dispose(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    const outcomes = await Promise.allSettled(
      this.#ring.slots.map(async (slot) => {
        await slot.wait();
        this.#free?.(slot.value);
        this.#budget.release(slot);
      }),
    );
    throwFirstRejection(outcomes);
  }

  #requireReady(call: string): void {
    if (this.#closing) throw new DisposedError('the ring is disposed');
    if (this.#acquiring) throw new UsageError(`${call} was called before acquire had resolved`);
  }
}
