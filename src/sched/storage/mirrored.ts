import type { DeviceBuffer } from '../../device/buffer.js';
import type { Fence } from '../../device/fence.js';
import type { Backend } from '../backend.js';
import type { Fill, Storage } from './storage.js';

/** Host memory that the device never computes on. It gets its own copy, and the host waits for it. */
export class MirroredStorage implements Storage {
  readonly buffer: DeviceBuffer;
  fence: Fence | undefined;
  lastUse: Fence | undefined;
  readonly #backend: Backend;
  readonly #host: DeviceBuffer;
  #changed = false;
  /** Writes through a raw view cannot be noticed, so they must be assumed. */
  #mapped = false;

  constructor(backend: Backend, size: number, label: string) {
    this.#backend = backend;
    this.#host = backend.device.allocate('host', size, label);
    try {
      this.buffer = backend.device.allocate('device', size, label);
    } catch (error) {
      this.#host.free();
      throw error;
    }
  }

  async write(offset: number, size: number, fill: Fill): Promise<void> {
    if (this.fence?.pending) await this.fence.wait();
    this.#changed = true;
    this.#host.write(fill, { offset, size });
  }

  map(): Uint8Array {
    this.#mapped = true;
    return this.#host.map();
  }

  upload(): Fence | undefined {
    if (!this.#changed && !this.#mapped) return undefined;
    this.#backend.stream.copy(this.#host, this.buffer);
    this.#changed = false;
    this.fence = this.lastUse = this.#backend.stream.record();
    return this.fence;
  }

  usedUntil(fence: Fence): void {
    this.lastUse = fence;
  }

  free(): void {
    this.#host.free();
    this.buffer.free();
  }
}
