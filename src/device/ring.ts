import { addon } from '../addon.js';
import type { Sanitizer } from '../sanitize/sanitizer.js';
import { ifRoom } from './pools.js';

/** A fence, or memory with the fences of the work that uses it. */
export interface Waitable {
  readonly pending: boolean;
  wait(): Promise<void>;
}

/** The cap and the counters that several rings share. A ring's first slot is not counted. */
export class RingBudget {
  bytes = 0;
  slotWaits = 0;
  readonly #sizes = new Map<Waitable, number>();

  constructor(
    readonly cap: number,
    readonly sanitizer?: Sanitizer,
  ) {}

  /** A further slot, or nothing at the cap or when memory is short. */
  tryAllocate<Slot extends Waitable>(size: number, allocate: () => Slot): Slot | undefined {
    if (this.bytes + size > this.cap) return undefined;
    const slot = ifRoom(allocate);
    if (!slot) return undefined;
    this.#sizes.set(slot, size);
    this.#count(size);
    return slot;
  }

  /** Call when any memory that may have been a slot is freed. */
  release(slot: Waitable): void {
    const size = this.#sizes.get(slot);
    if (size !== undefined) this.#count(-size);
    this.#sizes.delete(slot);
  }

  #count(change: number): void {
    this.bytes += change;
    if (this.sanitizer) addon().addRingBytes(this.sanitizer.session.handle, change);
  }
}

/**
 * Copies of one piece of memory, each released by its own fences. Further slots are made when they
 * are first needed. Calls must not overlap.
 */
export class Ring<Slot extends Waitable> {
  readonly #budget: RingBudget;
  readonly #slotSize: number;
  readonly #allocate: () => Slot;
  #slots: readonly Slot[];
  #depth: number;
  #current: Slot;
  #awaited: Slot | undefined;

  constructor(budget: RingBudget, depth: number, slotSize: number, allocate: () => Slot) {
    this.#budget = budget;
    this.#depth = depth;
    this.#slotSize = slotSize;
    this.#allocate = allocate;
    this.#current = allocate();
    this.#slots = [this.#current];
  }

  get current(): Slot {
    return this.#current;
  }

  get slots(): readonly Slot[] {
    return this.#slots;
  }

  /**
   * Makes the current slot one that the host may write, and at that moment calls `use` with the
   * slot that it has left. It gives something to wait for only if no slot is free.
   */
  acquire(use: (previous: Slot) => void = () => {}): Promise<void> | undefined {
    const next = this.#next();
    if (next.pending) return this.#moveAfterWait(next, use);
    this.#move(next, use);
    return undefined;
  }

  /** Takes out the slots that hold nothing of use, for the caller to free. It can grow again later. */
  removeIdle(): Slot[] {
    const isIdle = (slot: Slot) =>
      slot !== this.#current && slot !== this.#awaited && !slot.pending;
    const idle = this.#slots.filter(isIdle);
    this.#slots = this.#slots.filter((slot) => !isIdle(slot));
    this.#budget.release(this.#slots[0] as Slot); // A first slot is not counted.
    return idle;
  }

  /** Moves on like `acquire`, for a caller that orders its write after the slot's fences itself. */
  advance(): void {
    this.#current = this.#next();
  }

  /** Stays on the current slot for good, because somebody holds its address. */
  pin(): void {
    this.#depth = 1;
  }

  #move(next: Slot, use: (previous: Slot) => void): void {
    const previous = this.#current;
    this.#current = next;
    use(previous);
  }

  /** The ring moves only after the wait: if that times out, the current slot still has the value. */
  async #moveAfterWait(next: Slot, use: (previous: Slot) => void): Promise<void> {
    this.#awaited = next;
    try {
      await next.wait();
    } finally {
      this.#awaited = undefined;
    }
    this.#move(next, use);
  }

  #next(): Slot {
    // Staying put while nothing is pending keeps addresses fixed, and cached programs valid.
    if (!this.#current.pending) return this.#current;
    const next = this.#depth === 1 ? this.#current : this.#following();
    if (next.pending) this.#budget.slotWaits += 1;
    return next;
  }

  #following(): Slot {
    const position = this.#slots.indexOf(this.#current) + 1;
    if (position === this.#slots.length && position < this.#depth) {
      const slot = this.#budget.tryAllocate(this.#slotSize, this.#allocate);
      if (slot) this.#slots = [...this.#slots, slot];
    }
    return this.#slots[position % this.#slots.length] as Slot;
  }
}
