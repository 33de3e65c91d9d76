import type { DeviceBuffer } from '../../device/buffer.js';
import type { Fence } from '../../device/fence.js';

export type Fill = (bytes: Uint8Array) => void;

/** The memory behind a leaf, and the way that host writes reach the device. Calls never overlap. */
export interface Storage {
  /** What the device uses now. */
  readonly buffer: DeviceBuffer;
  /** After the last work that uses the memory which the host writes. */
  readonly fence: Fence | undefined;
  /** After the last work that uses any of the memory. The scheduler sets it through `usedUntil`. */
  readonly lastUse: Fence | undefined;

  write(offset: number, size: number, fill: Fill): Promise<void>;
  map(): Uint8Array;
  /** Queues whatever brings `buffer` up to date. The host must wait for the fence, if one comes. */
  upload(): Fence | undefined;
  usedUntil(fence: Fence): void;
  /** The caller has waited for `lastUse`. */
  free(): void;
}
