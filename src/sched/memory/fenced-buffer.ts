import type { Location } from '../../device/adapter.js';
import type { DeviceBuffer } from '../../device/buffer.js';
import type { Fence } from '../../device/fence.js';
import type { Waitable } from '../../device/ring.js';
import type { Span } from '../../numbers.js';
import type { Backend, Space } from '../backend.js';
import { conflict, type Touch } from './touch.js';

/** Says until when a job uses some buffers. They share it, so that one change moves it on for all. */
interface Lease {
  fence: Fence;
  /** Whether the job is still its backend's last user of every one of those buffers. */
  isLast: boolean;
}

interface Use {
  readonly touch: Touch;
  readonly lease: Lease;
}

/** One backend's uses of a buffer. */
interface User {
  readonly backend: Backend;
  /** The uses before the last are kept oldest first. Work that comes again replaces its own entry. */
  readonly earlier: Map<Touch, Use>;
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
      if (backend !== on && last.lease.fence.pending) return true;
    return false;
  }

  /** Waits for the work that uses it, and for no later work. */
  async wait(): Promise<void> {
    for (const fence of this.#users.map(({ last }) => last.lease.fence))
      if (fence.pending) await fence.wait();
  }

  /** The last pending work of each backend but `on` that `touch` must wait for. */
  conflicts(touch: Touch, on?: Backend): Map<Backend, Fence> {
    const found = new Map<Backend, Fence>();
    for (const { backend, earlier: before, last } of this.#users) {
      if (backend === on) continue;
      for (const { touch: earlier, lease } of [...before.values(), last])
        if (lease.fence.pending && conflict(earlier, touch)) found.set(backend, lease.fence);
    }
    return found;
  }

  addUse(backend: Backend, use: Use): void {
    const user = this.#users.find((known) => known.backend === backend);
    if (user) makeLast(user, use);
    else this.#users.push({ backend, earlier: new Map(), last: use });
  }
}

function makeLast(user: User, use: Use): void {
  const { earlier, last } = user;
  last.lease.isLast = false;
  if (last.lease.fence.pending && last.touch !== use.touch) earlier.set(last.touch, last);
  user.last = use;
  if (earlier.size === 0) return;
  earlier.delete(use.touch);
  for (const { touch, lease } of earlier.values()) {
    if (lease.fence.pending) break;
    earlier.delete(touch);
  }
}

/** Memory as a job names it. */
interface Place {
  readonly current: FencedBuffer;
  /** Only `false` promises that `current` never changes. */
  readonly canMove?: boolean;
}

/** Work for one stream, with all the memory that it touches. */
export interface Job<Home extends Place = Place> {
  readonly backend: Backend;
  readonly uses: readonly { readonly home: Home; readonly touch: Touch }[];
  /** Queues the work, and returns the fence after it. */
  queue(): Fence;
  /** `submit` keeps the job's lease on the memory that cannot move here, with its other uses. */
  kept?: { readonly lease: Lease; readonly moving: Job['uses'] };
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

function addUses(backend: Backend, uses: Job['uses'], fence: Fence): Lease {
  const lease = { fence, isLast: true };
  for (const { home, touch } of uses) home.current.addUse(backend, { touch, lease });
  return lease;
}

function queueFenced(job: Job): Fence {
  const { backend, uses } = job;
  const fence = job.queue();
  // A graph that is computed again need not visit each of its hundreds of weights.
  if (job.kept?.lease.isLast) {
    job.kept.lease.fence = fence;
  } else {
    const fixed = uses.filter(({ home }) => home.canMove === false);
    const moving = job.kept?.moving ?? uses.filter(({ home }) => home.canMove !== false);
    job.kept = { lease: addUses(backend, fixed, fence), moving };
  }
  addUses(backend, job.kept.moving, fence);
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
export function copyBetween<Home extends Place>(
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
