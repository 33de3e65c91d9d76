import type { GpuDiagnosis, GpuPool } from '../memory/gpu.js';
import { roomOn } from '../memory/host-room.js';
import { leastOf } from '../numbers.js';
import type { Reading } from '../platform/reading.js';
import { inBytes } from '../text.js';

/** Staging is all that the loader takes from the host. */
const stagingBytes = 32 * 2 ** 20;

/** Whether the weights fit, together with the caches and compute buffers of a context if one is given. */
export interface Fit {
  /** `overflow`: only with the part that is left over in managed memory. */
  answer: 'yes' | 'overflow' | 'no' | 'undecidable';
  pool: GpuPool | 'ram' | null;
  reason: string;
}

export function fitInRam(bytes: number, reading: Reading): Fit {
  const room = roomOn(reading);
  if (room === null)
    return { answer: 'undecidable', pool: null, reason: 'the available RAM is unknown' };
  return {
    answer: bytes <= room ? 'yes' : 'no',
    pool: 'ram',
    reason: `the host has ${inBytes(room)} to spare`,
  };
}

/** Each GPU is judged alone: two are never one pool. */
export function fitOn(bytes: number, gpu: GpuDiagnosis, reading: Reading): Fit {
  const { pool, largestAllocationBytes: free, integrated } = gpu;
  if (free === null)
    return { answer: 'undecidable', pool, reason: 'the size of its pool is unknown' };
  const no = (reason: string): Fit => ({ answer: 'no', pool, reason });
  // The weights are streamed, so whatever their size the host is charged for staging alone.
  const { availableBytes, cgroupFreeBytes, commitFreeBytes } = reading;
  const host = leastOf(availableBytes, cgroupFreeBytes, commitFreeBytes);
  if (host !== null && host < stagingBytes) {
    const what = host === commitFreeBytes ? 'commit' : 'host memory';
    return no(
      `${what} is short: ${inBytes(host)} is left, and staging takes ${inBytes(stagingBytes)}`,
    );
  }
  const has = `${inBytes(free)} is free there`;
  if (bytes <= free) return { answer: 'yes', pool, reason: has };

  const rest = bytes - free;
  const room = roomOn(reading);
  if (
    pool === 'shared' &&
    commitFreeBytes !== null &&
    commitFreeBytes < bytes - (gpu.carveOutBytes ?? 0)
  ) {
    return no(`commit is short: ${inBytes(commitFreeBytes)} is left, so only ${has}`);
  }
  if (!integrated || pool === 'shared' || room === null) return no(`only ${has}`);
  // GTT and managed memory are the same RAM.
  const spare = Math.max(0, pool === 'gtt' ? room - free : room);
  const reason = `only ${has}, and the host has ${inBytes(spare)} to spare for the other ${inBytes(rest)} as managed memory`;
  return { answer: rest <= spare ? 'overflow' : 'no', pool, reason };
}

/** `room` is what Vulkan can allocate on the GPU. */
export function fitUnderVulkan(
  bytes: number,
  { integrated }: GpuDiagnosis,
  room: number | null,
): Fit {
  const pool = integrated ? 'shared' : 'vram';
  if (room === null)
    return { answer: 'undecidable', pool, reason: 'the size of its heaps is unknown' };
  if (room === 0) return { answer: 'no', pool, reason: 'Vulkan has no memory on this GPU' };
  return {
    answer: bytes <= room ? 'yes' : 'no',
    pool,
    reason: `${bytes <= room ? '' : 'only '}${inBytes(room)} is free there`,
  };
}
