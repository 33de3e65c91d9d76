import type { DeviceBuffer } from '../device/buffer.js';
import type { Device } from '../device/device.js';
import type { Fence } from '../device/fence.js';
import type { Stream } from '../device/stream.js';
import { DisposedError } from '../errors.js';
import type { Storage } from './storage/storage.js';

/** As in ggml: one stream of a device, with the memory that its work uses. */
export class Backend {
  readonly stream: Stream;
  readonly storages = new Set<Storage>();
  /** Buffers that belong to no tensor, and go with the backend at the latest. */
  readonly #scratch = new Set<DeviceBuffer>();
  readonly #retired: { buffer: DeviceBuffer; fence: Fence }[] = [];
  #queued = 0;
  #lastTask: Promise<unknown> = Promise.resolve();
  #closing: Promise<void> | undefined;

  constructor(readonly device: Device) {
    this.stream = device.createStream();
  }

  /** Whether every call so far has taken effect. */
  get idle(): boolean {
    return this.#queued === 0;
  }

  call<T>(name: string, body: () => T): T {
    if (this.#closing) throw new DisposedError('the scheduler is disposed');
    return this.device.context.call(name, body);
  }

  /**
   * Runs `task` after all earlier tasks. A write may have to wait for a slot, and a compute that
   * overtook it would read the previous chunk; so calls take effect in order, awaited or not.
   */
  enqueue<T>(name: string, task: () => Promise<T>): Promise<T> {
    return this.call(name, () => {
      const previous = this.idle ? undefined : this.#lastTask;
      let finished = (): void => {};
      // Set before the task starts, because a `fill` may itself call the scheduler.
      this.#lastTask = new Promise<void>((resolve) => {
        finished = resolve;
      });
      this.#queued += 1;
      return (async () => {
        try {
          if (previous) await previous;
          this.device.context.requireOpen();
          this.#freeRetired();
          return await task();
        } finally {
          this.#queued -= 1;
          finished();
        }
      })();
    });
  }

  allocateScratch(type: 'pinned' | 'device', size: number, label: string): DeviceBuffer {
    const buffer = this.device.allocate(type, size, label);
    this.#scratch.add(buffer);
    return buffer;
  }

  /** Frees scratch memory once the host has waited for `lastUse`, without waiting for it here. */
  retire(buffer: DeviceBuffer, lastUse: Fence | undefined): void {
    if (lastUse?.pending) {
      this.#retired.push({ buffer, fence: lastUse });
    } else if (this.#scratch.delete(buffer) && !this.device.context.disposed) {
      buffer.free();
    }
  }

  /** Waits for all work, then frees all memory. */
  async dispose(): Promise<void> {
    if (this.device.context.disposed) return;
    this.#closing ??= this.enqueue('Scheduler.dispose', async () => {
      try {
        await this.stream.dispose();
      } finally {
        for (const storage of this.storages) storage.free();
        for (const buffer of this.#scratch) this.retire(buffer, undefined);
      }
    });
    await this.#closing;
  }

  #freeRetired(): void {
    for (const { buffer, fence } of this.#retired.splice(0)) this.retire(buffer, fence);
  }
}
