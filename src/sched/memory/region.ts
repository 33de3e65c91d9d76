import type { Ring } from '../../device/ring.js';
import type { Backend, Space } from '../backend.js';
import type { FencedBuffer } from './fenced-buffer.js';
import type { Heap } from './heap.js';
import type { Home } from './storage.js';

/** Memory for results and copies, which all of a scheduler's graphs share. */
export class Region implements Home {
  readonly canMove = true;
  readonly #heap: Heap;
  #ring: Ring<FencedBuffer> | undefined;

  /** With a `depth` over 1, each compute that finds the region in use moves to another slot. */
  constructor(
    heap: Heap,
    readonly role: 'arena' | 'exchange' | 'inbox',
    readonly space: Space,
    readonly depth: number,
  ) {
    this.#heap = heap;
  }

  /** The size is that of one slot. */
  get size(): number {
    return this.#ring?.current.buffer.size ?? 0;
  }

  /** The region has memory only after `reserve`. */
  get current(): FencedBuffer {
    return (this.#ring as Ring<FencedBuffer>).current;
  }

  /** Growing does not wait, unless memory is short: the old slots go once their work is done. */
  async reserve(size: number): Promise<void> {
    if (this.#ring && size <= this.size) return;
    const heap = this.#heap;
    for (const slot of this.#ring?.slots ?? []) heap.retire(slot);
    this.#ring = undefined; // A failed allocation must not leave retired slots in use.
    const label = `compute ${this.role}`;
    this.#ring = await heap.withRoom(() => heap.ring(this.space, size, label, this.depth));
  }

  advance(): void {
    if (this.depth > 1) this.#ring?.advance();
  }
}

export interface Workspace {
  /** The backend's results, and what it uploads. */
  readonly arena: Region;
  /** Pinned memory between the CPU and the backend. Peers share one. */
  readonly exchange: Region;
  /** Peers copy to the backend through this. Without pipeline copies, it is the arena. */
  readonly inbox: Region;
}

export function createWorkspaces(
  heap: Heap,
  backends: readonly Backend[],
  depths: { exchange: number; inbox: number },
): Map<Backend, Workspace> {
  const workspaces = new Map<Backend, Workspace>();
  for (const backend of backends) {
    const arena = new Region(heap, 'arena', backend.memory, 1);
    const peers = [...workspaces].find(([other]) => other.isPeerOf(backend))?.[1];
    workspaces.set(backend, {
      arena,
      exchange:
        peers?.exchange ?? new Region(heap, 'exchange', backend.hostMemory, depths.exchange),
      inbox: depths.inbox > 1 ? new Region(heap, 'inbox', backend.memory, depths.inbox) : arena,
    });
  }
  return workspaces;
}
