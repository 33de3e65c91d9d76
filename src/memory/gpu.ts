// The rules for one GPU: what it is, which pool HIP takes from, and how much of that there is.
// docs/doctor.md gives their sources.
import { leastOf } from '../numbers.js';
import type { GpuReading, Reading } from '../platform/reading.js';

export const gib = 2 ** 30;

const apus = '902 90c 1013 1033 1035 1036 1103 1150 1151 1152 1153'.split(' ');
// gfx942 is both, and a target in neither list may be newer than this one.
const cards =
  '803 900 906 908 90a 950 1010 1011 1012 1030 1031 1032 1034 1100 1101 1102 1200 1201'.split(' ');

/** `shared` is Windows's carve-out and shared aperture together. */
export type GpuPool = 'carve-out' | 'gtt' | 'shared' | 'vram';

export interface GpuDiagnosis
  extends Pick<GpuReading, 'pci' | 'name' | 'gfx' | 'carveOutBytes' | 'gttBytes'> {
  integrated: boolean | null;
  /** The pool's size as KFD or HIP gives it, and never a prediction. */
  hipPoolBytes: number | null;
  /** The pool that the GPU's device allocations come from. */
  pool: GpuPool | null;
  /** The predicted largest allocation, on an idle machine and now. */
  ceilingBytes: number | null;
  largestAllocationBytes: number | null;
}

const targetOf = ({ gfx }: GpuReading): string => gfx?.replace(/^gfx|:.*/g, '') ?? '';

/** An MI300A has GTT and no memory of its own, where an MI300X, with the same target, has both. */
export const hasNoCarveOut = (gpu: GpuReading): boolean =>
  targetOf(gpu) === '942' && !gpu.carveOutBytes && gpu.gttBytes !== null && !gpu.hasBoardFiles;

export const carveOutOf = (gpu: GpuReading): number | null =>
  hasNoCarveOut(gpu) ? 0 : gpu.carveOutBytes;

/** The GPUs in desktop processors are there to drive a display. */
export const isDisplayOnly = (gpu: GpuReading): boolean => targetOf(gpu) === '1036';

export function isIntegrated(gpu: GpuReading): boolean | null {
  // HIP before 6.2 calls every GPU discrete, so its no counts only if nothing says otherwise.
  if (
    gpu.reportedIntegrated ||
    apus.includes(targetOf(gpu)) ||
    gpu.carveOutFile ||
    hasNoCarveOut(gpu)
  )
    return true;
  return gpu.reportedIntegrated === false || gpu.hasBoardFiles || cards.includes(targetOf(gpu))
    ? false
    : null;
}

/** GTT's size as it was read, or else as the driver sets it: by its own argument, or to the TTM limit. */
export function gttOf(gpu: GpuReading, reading: Reading): number | null {
  if (gpu.gttBytes !== null || reading.platform !== 'linux') return gpu.gttBytes;
  const mebibytes = Number(argumentOf(reading, 'amdgpu.gttsize'));
  return mebibytes > 0 ? mebibytes * 2 ** 20 : reading.ttmBytes;
}

/** What GTT can take of the host's RAM now. */
export const availableForGtt = ({ availableBytes, ttmPoolBytes }: Reading): number | null =>
  availableBytes === null ? null : availableBytes + (ttmPoolBytes ?? 0);

export const isHipInconsistent = ({ hipTotalBytes, hipFreeBytes }: GpuReading): boolean =>
  hipTotalBytes !== null && hipFreeBytes !== null && hipFreeBytes > hipTotalBytes;

export const hipPoolOf = (gpu: GpuReading): number | null =>
  gpu.kfdPoolBytes ?? (isHipInconsistent(gpu) ? null : gpu.hipTotalBytes);

export const heapSumOf = ({ vulkanHeaps }: GpuReading): number | null =>
  vulkanHeaps?.reduce((sum, { bytes }) => sum + bytes, 0) ?? null;

/** Layers round, and keep a little for themselves. */
export const isNear = (a: number, b: number): boolean => Math.abs(a - b) <= 0.02 * Math.max(a, b);

/** The last value that the kernel was given for `module.name`, in which `-` and `_` are the same. */
export function argumentOf({ kernelArguments }: Reading, name: string): string | undefined {
  const given = kernelArguments.map((argument) => argument.split('='));
  return given.findLast(([key]) => key?.replaceAll('-', '_') === name)?.[1];
}

/** Gives the kernel's version as one number: 6.12 is 612. */
export function kernelOf({ kernel }: Reading): number | null {
  const match = /^(\d+)\.(\d+)/.exec(kernel ?? '');
  return match && 100 * Number(match[1]) + Number(match[2]);
}

function ttmLimitAtBoot(reading: Reading): number | null {
  const pages = Number(argumentOf(reading, `${reading.ttmModule ?? 'ttm'}.pages_limit`));
  if (pages > 0) return pages * (reading.pageBytes ?? 4096);
  return reading.ramBytes === null ? null : Math.floor(reading.ramBytes / 2);
}

/** Whether HIP's pool is the carve-out, by the sizes alone. Gives null if they cannot tell. */
export function poolIsCarveOut(gpu: GpuReading, reading: Reading): boolean | null {
  const [pool, carveOut] = [hipPoolOf(gpu), carveOutOf(gpu)];
  if (pool === null || carveOut === null) return null;
  if (!isNear(pool, carveOut)) return false;
  // The TTM limit can change at run time, while KFD keeps the one that it began with.
  const others =
    reading.platform === 'linux' ? [reading.ttmBytes ?? gpu.gttBytes, ttmLimitAtBoot(reading)] : [];
  const nearest = leastOf(...others.map((size) => (size === null ? null : Math.abs(pool - size))));
  const lead = nearest === null ? 1 : nearest - Math.abs(pool - carveOut);
  return lead === 0 ? null : lead > 0;
}

/** Backports blur these versions, so they count only where the sizes say nothing. */
function linuxPoolOf(gpu: GpuReading, reading: Reading): GpuPool | null {
  if (hasNoCarveOut(gpu)) return 'gtt';
  const measured = poolIsCarveOut(gpu, reading);
  if (measured !== null) return measured ? 'carve-out' : 'gtt';
  const [carveOutBytes, gttBytes] = [gpu.carveOutBytes, gttOf(gpu, reading)];
  if (
    carveOutBytes === null &&
    hipPoolOf(gpu) !== null &&
    hipPoolOf(gpu) === (reading.ttmBytes ?? gttBytes)
  )
    return 'gtt';
  const kernel = kernelOf(reading);
  if (kernel === null) return null;
  if (kernel < 615) return kernel < 610 ? 'carve-out' : 'gtt';
  if (carveOutBytes === null || gttBytes === null) return null;
  return carveOutBytes < gttBytes ? 'gtt' : 'carve-out';
}

/** KFD's limit on all processes' GTT buffers and registered host ranges together. */
export function systemLimitOf(reading: Reading): number | null {
  const isLifted = /^(1|y)/i.test(argumentOf(reading, 'amdgpu.no_system_mem_limit') ?? '');
  if (reading.ramBytes === null || reading.ramIsContainers) return null;
  return isLifted
    ? reading.ramBytes
    : Math.max(0, Math.floor((reading.ramBytes * 63) / 64 - 1.5 * gib));
}

/** Windows's shared aperture: as read, from the heaps, or else by a fit to three published machines. */
export function apertureOf(gpu: GpuReading, { ramBytes }: Reading): number | null {
  const heaps = heapSumOf(gpu);
  if (gpu.gttBytes !== null) return gpu.gttBytes;
  if (heaps !== null && gpu.carveOutBytes !== null) return Math.max(0, heaps - gpu.carveOutBytes);
  return ramBytes === null
    ? null
    : Math.floor(Math.max(ramBytes / 2, Math.min(0.8 * ramBytes, ramBytes - 16 * gib)));
}

/** What HIP calls its total on Windows, in older runtimes and in newer ones. */
export function windowsHipTotals(carveOut: number, aperture: number): [number, number] {
  return [carveOut + 0.75 * aperture, carveOut + aperture - Math.min(aperture / 4, 4 * gib)];
}

const less = (total: number | null, used: number | null): number | null =>
  total === null ? null : Math.max(0, total - (used ?? 0));

function limitsOf(
  pool: GpuPool | null,
  gpu: GpuReading,
  reading: Reading,
): [number | null, number | null] {
  const { carveOutBytes, carveOutUsedBytes, gttUsedBytes } = gpu;
  if (pool === null) return [null, null];
  if (pool === 'gtt') {
    // KFD's pool is the TTM limit as it was when the driver loaded, which is the one that counts.
    const granted = leastOf(hipPoolOf(gpu) ?? reading.ttmBytes, gttOf(gpu, reading));
    const ceiling = granted === null ? null : leastOf(granted, systemLimitOf(reading));
    return [
      ceiling,
      ceiling === null ? null : leastOf(less(ceiling, gttUsedBytes), availableForGtt(reading)),
    ];
  }
  if (pool === 'shared') {
    const aperture = apertureOf(gpu, reading);
    if (carveOutBytes === null || aperture === null) return [null, null];
    const ceiling = Math.max(0, carveOutBytes + aperture - 1.5 * gib);
    const backing =
      leastOf(less(aperture, gttUsedBytes), reading.availableBytes, reading.commitFreeBytes) ?? 0;
    return [ceiling, Math.min(ceiling, (less(carveOutBytes, carveOutUsedBytes) ?? 0) + backing)];
  }
  const own = leastOf(carveOutBytes, hipPoolOf(gpu));
  return [own, less(own, carveOutUsedBytes)];
}

/** What Vulkan can allocate now. On Linux it has the carve-out and GTT together, where HIP has one. */
export function vulkanRoomOf(
  gpu: GpuReading,
  found: GpuDiagnosis,
  reading: Reading,
): number | null {
  if (hasNoCarveOut(gpu)) return 0; // It is a compute accelerator, and has no Vulkan driver.
  if (!found.integrated || found.pool === 'shared') return found.largestAllocationBytes;
  const gtt = less(gttOf(gpu, reading), gpu.gttUsedBytes);
  if (gtt === null) return null;
  const ram = reading.ramIsContainers ? null : reading.ramBytes;
  return (
    (less(gpu.carveOutBytes, gpu.carveOutUsedBytes) ?? 0) +
    (leastOf(gtt, ram, availableForGtt(reading)) as number)
  );
}

export function diagnoseGpu(gpu: GpuReading, reading: Reading): GpuDiagnosis {
  const { pci, name, gfx, gttBytes } = gpu;
  const integrated = isIntegrated(gpu);
  const ifIntegrated = reading.platform === 'windows' ? 'shared' : linuxPoolOf(gpu, reading);
  const pool = integrated === null ? null : integrated ? ifIntegrated : 'vram';
  const [ceilingBytes, largestAllocationBytes] = limitsOf(pool, gpu, reading);
  const hipPoolBytes = hipPoolOf(gpu);
  return {
    pci,
    name,
    integrated,
    gfx,
    carveOutBytes: carveOutOf(gpu),
    gttBytes,
    hipPoolBytes,
    pool,
    ceilingBytes,
    largestAllocationBytes,
  };
}
