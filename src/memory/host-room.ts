// How much more of the host's RAM a device's allocations may take. No GPU driver checks that.

import type { Device } from '../device/device.js';
import { entryOf } from '../maps.js';
import { leastOf } from '../numbers.js';
import { bytesKeptByDriver, readHost, readSystem } from '../platform/index.js';
import { checkedReading, gpuReading, type HostMemory } from '../platform/reading.js';
import { diagnoseGpu } from './gpu.js';

export type Pool = 'device' | 'managed';

interface Account {
  /** Whether device memory is the host's RAM, and not a carve-out or a card's own. */
  sharesRam: boolean;
  /** For each pool, the room before the device had any of the host's RAM. */
  before: Partial<Record<Pool, number | null>>;
}

const accounts = new WeakMap<Device, Account>();

/**
 * What can still be taken from the host. It keeps back a twentieth, up to 1 GiB: the rest of the
 * program needs some, and the price of being wrong is the OOM killer.
 */
export function roomOn(host: HostMemory): number | null {
  const { ramBytes, availableBytes, cgroupLimitBytes, cgroupFreeBytes, commitFreeBytes } = host;
  if (availableBytes === null) return null;
  const reserve = Math.min(
    2 ** 30,
    Math.ceil((leastOf(ramBytes, cgroupLimitBytes) ?? availableBytes) / 20),
  );
  return Math.max(
    0,
    Math.min(availableBytes, cgroupFreeBytes ?? Infinity, commitFreeBytes ?? Infinity) - reserve,
  );
}

function allocatesFromRam(device: Device): boolean {
  const { kind, integrated, pci } = device.info;
  // NVIDIA's integrated GPUs have no carve-out.
  if (kind !== 'hip') return kind === 'cuda' && integrated;
  const reading = checkedReading(readSystem());
  const gpu = {
    ...(reading.devices.find((known) => known.pci === pci.toLowerCase()) ?? gpuReading({})),
    // HIP before 6.2 calls every GPU discrete, so only its yes counts.
    reportedIntegrated: integrated || null,
    hipTotalBytes: device.memory()?.totalBytes ?? null,
  };
  return diagnoseGpu(gpu, reading).pool === 'gtt';
}

function roomNow(pool: Pool): number | null {
  const host = readHost();
  if (pool === 'managed' || host.availableBytes === null) return roomOn(host);
  // The GPU driver's pages are charged to no control group, and it reuses those that it has kept.
  const availableBytes = host.availableBytes + (bytesKeptByDriver() ?? 0);
  return roomOn({ ...host, availableBytes, cgroupLimitBytes: null, cgroupFreeBytes: null });
}

/** Linux counts a page only once it is touched, so its figure may not yet show all that is `taken`. */
function roomAfter(taken: number, pool: Pool, { before }: Account): number | null {
  const now = roomNow(pool);
  if (taken === 0 || before[pool] === undefined) before[pool] = now;
  const start = before[pool];
  return now === null || start === null ? null : Math.min(now, start - taken);
}

/** Gives the host's room for one more allocation, or null if that is unknown or the pool takes none. */
export function hostRoomFor(device: Device, pool: Pool): number | null {
  const { pools } = device;
  const { used } = pools;
  const account = entryOf(accounts, device, () => ({
    sharesRam: allocatesFromRam(device),
    before: {},
  }));
  const room = leastOf(
    account.sharesRam ? roomAfter(used.device + used.managed, 'device', account) : null,
    pool === 'managed' ? roomAfter(used.managed, 'managed', account) : null,
    pool === 'managed' && pools.sizes.hostMemory !== undefined ? pools.roomFor('managed') : null,
  );
  return room === null ? null : Math.max(0, room);
}
