import type { DeviceBuffer } from '../../device/buffer.js';
import type { Fence } from '../../device/fence.js';
import type { Waitable } from '../../device/ring.js';
import type { Backend, Space } from '../backend.js';
import { conflict, type Touch } from './touch.js';

/**
 * A buffer with the fences of the pending work that uses it. All of a scheduler's memory is one of
 * these and all of its work goes through `submit`, which is what makes it safe by construction.
 *
 * @internal
 */
export class FencedBuffer implements Waitable {
  /** Each backend's uses, oldest first. Work that comes again replaces its own entry. */
  readonly #uses = new Map<Backend, { byTouch: Map<Touch, Fence>; last: Fence }>();

  constructor(
    readonly buffer: DeviceBuffer,
    readonly space: Space,
  ) {}

  get pending(): boolean {
    for (const { last } of this.#uses.values()) if (last.pending) return true;
    return false;
  }

  /** Waits for the work that uses it, and for no later work. */
  async wait(): Promise<void> {
    for (const { last } of [...this.#uses.values()]) if (last.pending) await last.wait();
  }

  /** The last pending work of each backend but `on` that `touch` must wait for. */
  conflicts(touch: Touch, on?: Backend): Map<Backend, Fence> {
    const found = new Map<Backend, Fence>();
    for (const [backend, { byTouch }] of this.#uses) {
      if (backend === on) continue;
      for (const [earlier, fence] of byTouch)
        if (fence.pending && conflict(earlier, touch)) found.set(backend, fence);
    }
    return found;
  }

  usedUntil(fence: Fence, backend: Backend, touch: Touch): void {
    const byTouch = this.#uses.get(backend)?.byTouch ?? new Map<Touch, Fence>();
    for (const [earlier, { pending }] of byTouch) {
      if (pending) break;
      byTouch.delete(earlier);
    }
    byTouch.delete(touch);
    this.#uses.set(backend, { byTouch: byTouch.set(touch, fence), last: fence });
  }
}

/** @internal */
export type Use = readonly [FencedBuffer, Touch];

/** @internal Queues `work` behind exactly the work of other backends that it conflicts with. */
export async function submit(
  backend: Backend,
  uses: readonly Use[],
  work: () => void,
): Promise<Fence> {
  for (const [memory, touch] of uses) {
    for (const [other, fence] of memory.conflicts(touch, backend))
      await backend.follow(other, fence);
  }
  work();
  const fence = backend.stream.record();
  for (const [memory, touch] of uses) memory.usedUntil(fence, backend, touch);
  // As in ggml, the CPU's work is done before the host goes on.
  if (backend.isCpu) await fence.wait();
  return fence;
}

/** @internal */
export interface Place {
  readonly memory: FencedBuffer;
  readonly offset: number;
}

/** @internal */
export function submitCopy(backend: Backend, from: Place, to: Place, size: number): Promise<Fence> {
  const span = ({ offset }: Place) => [{ begin: offset, end: offset + size }];
  const uses: Use[] = [
    [from.memory, { reads: span(from), writes: [] }],
    [to.memory, { reads: [], writes: span(to) }],
  ];
  const range = { fromOffset: from.offset, toOffset: to.offset, size };
  return submit(backend, uses, () =>
    backend.stream.copy(from.memory.buffer, to.memory.buffer, range),
  );
}
