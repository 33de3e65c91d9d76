import type { DeviceBuffer } from '../../device/buffer.js';
import type { Fence } from '../../device/fence.js';
import { UsageError } from '../../errors.js';
import type { Backend } from '../backend.js';
import type { Fill, Storage } from './storage.js';

/** Device memory. A write is staged, and copied behind the work that is already queued. */
export class ResidentStorage implements Storage {
  readonly buffer: DeviceBuffer;
  readonly fence: undefined;
  lastUse: Fence | undefined;
  readonly #backend: Backend;

  constructor(backend: Backend, type: 'device' | 'managed', size: number, label: string) {
    this.#backend = backend;
    this.buffer = backend.device.allocate(type, size, label);
  }

  async write(offset: number, size: number, fill: Fill): Promise<void> {
    const { stream } = this.#backend;
    const staging = this.#backend.allocateScratch('pinned', size, this.buffer.label);
    try {
      staging.write(fill);
      stream.copy(staging, this.buffer, { toOffset: offset });
      this.lastUse = stream.record();
      // Without this wait, loading a model would hold all of it twice.
      await this.lastUse.wait();
    } finally {
      this.#backend.retire(staging, this.lastUse);
    }
  }

  map(): never {
    throw new UsageError(`'${this.buffer.label}' is in device memory, which the host cannot map`);
  }

  upload(): undefined {}

  usedUntil(fence: Fence): void {
    this.lastUse = fence;
  }

  free(): void {
    this.buffer.free();
  }
}
