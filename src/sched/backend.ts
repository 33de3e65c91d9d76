import { type BufferType, isOnHost, reportName } from '../device/buffer-type.js';
import { arePeers, reaches } from '../device/context.js';
import type { Device } from '../device/device.js';
import type { Fence } from '../device/fence.js';
import type { Stream } from '../device/stream.js';
import { Allocator } from '../memory/allocator.js';
import type { AllocationPolicy } from '../sanitize/options.js';
import { kernelCallOf } from './kernel-call.js';
import type { OpResult } from './tensor.js';

/** A kind of memory, as ggml's buffer types are. */
export interface Space {
  /** The backend whose device allocates it. */
  readonly owner: Backend;
  readonly type: BufferType;
}

export function nameOfSpace({ owner, type }: Space): string {
  return reportName(owner.name, type);
}

/** As in ggml, a backend is one stream of a device, and what that stream can do. */
export class Backend {
  readonly name: string;
  readonly stream: Stream;
  readonly allocator: Allocator;
  /** The backend's results go to this space. */
  readonly memory: Space;
  /** Host memory that the backend's stream can copy. */
  readonly hostMemory: Space;
  /** Whether the backend computes on pinned memory in place. */
  readonly readsPinned: boolean;
  /** The scheduler's other backends. */
  others: readonly Backend[] = [];
  /** How far the backend's stream has waited for each peer's. */
  readonly #followed = new Map<Backend, number>();

  constructor(
    readonly device: Device,
    readonly isCpu: boolean,
    refusesHostBuffers: boolean,
    allocation: AllocationPolicy | undefined,
  ) {
    const { hasOwnMemory } = device.adapter;
    this.name = device.name;
    this.allocator = new Allocator(device, allocation);
    this.stream = device.createStream();
    this.hostMemory = { owner: this, type: isCpu ? 'host' : 'pinned' };
    this.memory = hasOwnMemory ? { owner: this, type: 'device' } : this.hostMemory;
    this.readsPinned = !hasOwnMemory || (device.computesOnHost && !refusesHostBuffers);
  }

  get worksInHostMemory(): boolean {
    return this.memory === this.hostMemory;
  }

  get hasPendingWork(): boolean {
    const { progress } = this.stream;
    return progress.isPending(progress.submitted);
  }

  isPeerOf(other: Backend): boolean {
    return arePeers(this.device, other.device);
  }

  canCopy({ owner, type }: Space): boolean {
    return reaches(this.device, owner.device, isOnHost(type));
  }

  computesOn(space: Space): boolean {
    if (!isOnHost(space.type)) return space.owner === this;
    const suits = space.type === 'pinned' ? this.readsPinned : this.worksInHostMemory;
    return suits && this.canCopy(space);
  }

  supports(result: OpResult): boolean {
    const call = () => kernelCallOf(result, (_, layout) => layout);
    return this.device.adapter.supports(result.operation, call);
  }

  /**
   * Orders this backend's later work after a fence of `other`. A peer's stream can wait for it, and
   * otherwise the host must.
   */
  follow(other: Backend, fence: Fence): Promise<void> | undefined {
    if (!fence.pending) return undefined;
    if (!this.isPeerOf(other)) return fence.wait();
    const { tick } = fence.event;
    if (tick > (this.#followed.get(other) ?? 0)) {
      this.stream.wait(fence);
      this.#followed.set(other, tick);
    }
    return undefined;
  }
}
