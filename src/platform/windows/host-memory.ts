import type { HostMemory } from '../reading.js';
import { native } from './native.js';

export function readHost(): HostMemory {
  return {
    ...JSON.parse(native().readMemoryStatus()),
    cgroupLimitBytes: null,
    cgroupFreeBytes: null,
  };
}

export const bytesKeptByDriver = (): null => null;

/** Near the end of memory Windows pages the desktop out, and one such search froze it for five minutes. */
export const searchMarginBytes: number = 4 * 2 ** 30;
