// How much more of the host's RAM a device's allocations may take. No driver checks that.
import type { Device } from '../device/device.js';
import { diagnoseGpu } from '../doctor/gpu.js';
import { readLinux } from '../doctor/linux.js';
import { gpuReading } from '../doctor/reading.js';
import { leastOf, readHost, roomOn } from './host.js';
import { numberIn, SystemFiles } from './system-files.js';

export type Pool = 'device' | 'managed';

interface Account {
  /** Whether device memory is the host's RAM, and not a carve-out or a card's own. */
  sharesRam: boolean;
  /** For each pool, the room before the device had any of the host's RAM. */
  before: Partial<Record<Pool, number | null>>;
}

const accounts = new WeakMap<Device, Account>();

function allocatesFromRam(device: Device): boolean {
  const { kind, integrated, pci } = device.info;
  // NVIDIA's integrated GPUs have no carve-out.
  if (kind !== 'hip') return kind === 'cuda' && integrated;
  const reading = readLinux(new SystemFiles());
  const gpu = {
    ...(reading.devices.find((known) => known.pci === pci.toLowerCase()) ?? gpuReading({})),
    // HIP before 6.2 calls every GPU discrete, so only its yes counts.
    reportedIntegrated: integrated || null,
    hipTotalBytes: device.memory()?.totalBytes ?? null,
  };
  return diagnoseGpu(gpu, reading).pool === 'gtt';
}

function accountOf(device: Device): Account {
  const account = accounts.get(device) ?? { sharesRam: allocatesFromRam(device), before: {} };
  accounts.set(device, account);
  return account;
}

function roomNow(pool: Pool): number | null {
  const host = readHost();
  if (pool === 'managed' || host.availableBytes === null) return roomOn(host);
  // The driver's pages are charged to no control group. It reuses those that it has kept from earlier
  // frees, which newer kernels show apart from the available memory.
  const kept = numberIn(new SystemFiles().fields('proc/meminfo').get('GPUReclaim'), 1024) ?? 0;
  const availableBytes = host.availableBytes + kept;
  return roomOn({ ...host, availableBytes, cgroupLimitBytes: null, cgroupFreeBytes: null });
}

/** Linux counts a page only once it is touched, so its figure may not yet show all that is `taken`. */
function roomAfter(taken: number, pool: Pool, { before }: Account): number | null {
  const now = roomNow(pool);
  if (taken === 0 || before[pool] === undefined) before[pool] = now;
  const start = before[pool];
  return now === null || start === null ? null : Math.min(now, start - taken);
}

/** The host's room for one more allocation in a pool. Null if it is unknown, or the pool takes none. */
export function hostRoomFor(device: Device, pool: Pool): number | null {
  const { pools } = device.context;
  const { used } = pools;
  const account = accountOf(device);
  const room = leastOf(
    account.sharesRam ? roomAfter(used.device + used.managed, 'device', account) : null,
    pool === 'managed' ? roomAfter(used.managed, 'managed', account) : null,
    pool === 'managed' && pools.sizes.hostMemory !== undefined ? pools.roomFor('managed') : null,
  );
  return room === null ? null : Math.max(0, room);
}
