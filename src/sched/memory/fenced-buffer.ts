import type { Location } from '../../device/adapter.js';
import type { DeviceBuffer } from '../../device/buffer.js';
import type { Fence } from '../../device/fence.js';
import type { Waitable } from '../../device/ring.js';
import type { Span } from '../../numbers.js';
import type { Backend, Space } from '../backend.js';
import { conflict, type Touch } from './touch.js';

interface Use {
  readonly touch: Touch;
  fence: Fence;
}

/** One backend's uses of a buffer. */
interface User {
  readonly backend: Backend;
  /** Uses are kept oldest first. Work that comes again replaces its own entry. */
  readonly byTouch: Map<Touch, Use>;
  last: Use;
}

/**
 * A buffer with the fences of the pending work that uses it. All of a scheduler's memory is one of
 * these and all of its work goes through `submit`, which is what makes it safe by construction.
 */
export class FencedBuffer implements Waitable {
  readonly #users: User[] = [];

  constructor(
    readonly buffer: DeviceBuffer,
    readonly space: Space,
  ) {}

  get pending(): boolean {
    return this.isPendingBeside(undefined);
  }

  isPendingBeside(on: Backend | undefined): boolean {
    for (const { backend, last } of this.#users)
      if (backend !== on && last.fence.pending) return true;
    return false;
  }

  /** Waits for the work that uses it, and for no later work. */
  async wait(): Promise<void> {
    for (const fence of this.#users.map(({ last }) => last.fence))
      if (fence.pending) await fence.wait();
  }

  /** The last pending work of each backend but `on` that `touch` must wait for. */
  conflicts(touch: Touch, on?: Backend): Map<Backend, Fence> {
    const found = new Map<Backend, Fence>();
    for (const { backend, byTouch } of this.#users) {
      if (backend === on) continue;
      for (const { touch: earlier, fence } of byTouch.values())
        if (fence.pending && conflict(earlier, touch)) found.set(backend, fence);
    }
    return found;
  }

  usedUntil(fence: Fence, backend: Backend, touch: Touch): void {
    let user: User | undefined;
    for (const known of this.#users) if (known.backend === backend) user = known;
    // Each weight of a graph that is computed again has the same touch, and needs no new entry.
    if (user?.last.touch === touch) user.last.fence = fence;
    else this.#addUse(backend, user, { touch, fence });
  }

  #addUse(backend: Backend, user: User | undefined, use: Use): void {
    const byTouch = user?.byTouch ?? new Map<Touch, Use>();
    for (const { touch, fence } of byTouch.values()) {
      if (fence.pending) break;
      byTouch.delete(touch);
    }
    byTouch.delete(use.touch);
    byTouch.set(use.touch, use);
    if (user) user.last = use;
    else this.#users.push({ backend, byTouch, last: use });
  }
}

/** Work for one stream, with all the memory that it touches. */
export interface Job<Home extends { current: FencedBuffer } = { current: FencedBuffer }> {
  readonly backend: Backend;
  readonly uses: readonly { readonly home: Home; readonly touch: Touch }[];
  /** Queues the work, and returns the fence after it. */
  queue(): Fence;
}

function conflictsOf({ backend, uses }: Job): [Backend, Fence][] {
  // A graph uses hundreds of weights, so this spares a lone device a look at each.
  if (!backend.others.some(({ hasPendingWork }) => hasPendingWork)) return [];
  const found: [Backend, Fence][] = [];
  for (const { home, touch } of uses) {
    const memory = home.current;
    if (memory.isPendingBeside(backend)) found.push(...memory.conflicts(touch, backend));
  }
  return found;
}

function queueFenced(job: Job): Fence {
  const fence = job.queue();
  for (const { home, touch } of job.uses) home.current.usedUntil(fence, job.backend, touch);
  return fence;
}

/** Queues a job behind exactly the work of other backends that it conflicts with. */
export async function submit(job: Job): Promise<Fence> {
  const { backend } = job;
  for (const [other, earlier] of conflictsOf(job)) await backend.follow(other, earlier);
  const fence = queueFenced(job);
  // As in ggml, the CPU's work is done before the host goes on.
  if (backend.isCpu) await fence.wait();
  return fence;
}

/** The copy is between the slots that are current when it is queued. */
export function copyBetween<Home extends { current: FencedBuffer }>(
  backend: Backend,
  from: Location<Home>,
  to: Location<Home>,
  size: number,
): Job<Home> {
  const span = ({ offset }: Location<Home>): Span[] => [{ begin: offset, end: offset + size }];
  return {
    backend,
    uses: [
      { home: from.memory, touch: { reads: span(from), writes: [] } },
      { home: to.memory, touch: { reads: [], writes: span(to) } },
    ],
    queue(): Fence {
      const range = { fromOffset: from.offset, toOffset: to.offset, size };
      backend.stream.copy(from.memory.current.buffer, to.memory.current.buffer, range);
      return backend.stream.record();
    },
  };
}
