import {
  apertureOf,
  argumentOf,
  type GpuDiagnosis,
  gib,
  isHipInconsistent,
  isNear,
  kernelOf,
  windowsHipTotals,
} from '../memory/gpu.js';
import type { GpuReading, Reading } from '../platform/reading.js';
import { inBytes } from '../text.js';
import { show } from '../validate.js';

export interface Advice {
  /** Stays the same, whatever the wording. */
  id: string;
  problem: string;
  change: string;
}

interface Case {
  gpu: GpuReading;
  found: GpuDiagnosis;
  reading: Reading;
  modelBytes: number | undefined;
}

type Rule = (given: Case) => Omit<Advice, 'id'> | false;

const smallCarveOut = gib / 2;

/** Boot arguments that let the GPU have all of `ram` but a sixteenth, and at least 4 GiB. */
function limitFor(ram: number, reading: Reading): { bytes: number; text: string } {
  const bytes =
    Math.floor(Math.max(ram / 2, ram - Math.max(4 * gib, ram / 16)) / 2 ** 20) * 2 ** 20;
  const pages = `${reading.ttmModule ?? 'ttm'}.pages_limit=${Math.floor(bytes / (reading.pageBytes ?? 4096))}`;
  const override =
    argumentOf(reading, 'amdgpu.gttsize') === undefined ? '' : ', and without amdgpu.gttsize';
  return { bytes, text: `boot with ${pages} (${inBytes(bytes)})${override}` };
}

function shrinkCarveOut({ gpu, reading }: Case): string {
  const how = gpu.carveOutFile
    ? `by writing its number in ${gpu.carveOutFile}_options to ${gpu.carveOutFile}`
    : 'in the firmware setup';
  const ram =
    reading.ramBytes === null ? null : reading.ramBytes + (gpu.carveOutBytes ?? 0) - smallCarveOut;
  const limit =
    ram === null ? `raise ${reading.ttmModule ?? 'ttm'}.pages_limit` : limitFor(ram, reading).text;
  return `set the carve-out to 512 MiB ${how}, and ${limit}`;
}

const linuxRules: Record<string, Rule> = {
  gttExceedsRam: ({ gpu: { gttBytes }, reading }) => {
    const { ramBytes, ramIsContainers } = reading;
    if (gttBytes === null || ramBytes === null || ramIsContainers || gttBytes <= ramBytes)
      return false;
    return {
      problem: `GTT is ${inBytes(gttBytes)} and RAM only ${inBytes(ramBytes)}, so Vulkan and ggml claim memory that is not there.`,
      change: limitFor(ramBytes, reading).text,
    };
  },

  unusedCarveOut: (given) => {
    const { gpu, found, reading } = given;
    const { carveOutBytes: carveOut, gttBytes } = gpu;
    if (found.pool !== 'gtt' || carveOut === null || carveOut <= 4 * gib) return false;
    const isOld =
      (kernelOf(reading) ?? Infinity) < 615 ||
      (gttBytes ?? found.hipPoolBytes ?? Infinity) <= carveOut;
    const cause = isOld
      ? 'kernels from 6.10 to about 6.15 always use GTT'
      : 'GTT is larger, so it is chosen';
    const isWorthUsing = carveOut > (found.ceilingBytes ?? Infinity);
    const useIt = isOld ? 'use kernel 6.16.9 or later' : 'make GTT smaller than the carve-out';
    return {
      problem: `HIP leaves the carve-out of ${inBytes(carveOut)} unused: ${cause}.`,
      change: `${isWorthUsing ? `${useIt}; or ` : ''}${shrinkCarveOut(given)}`,
    };
  },

  smallCarveOut: (given) => {
    const { found, reading, modelBytes } = given;
    const { ceilingBytes: ceiling, pool } = found;
    if (
      pool !== 'carve-out' ||
      ceiling === null ||
      ceiling >= (modelBytes ?? (reading.ramBytes ?? 0) / 4)
    )
      return false;
    const newer = (kernelOf(reading) ?? Infinity) < 610 ? 'use kernel 6.16.9 or later, ' : '';
    return {
      problem: `HIP allocates from the carve-out alone, which is ${inBytes(ceiling)}.`,
      change: newer + shrinkCarveOut(given),
    };
  },

  lowTtmLimit: ({ gpu, found, reading, modelBytes = 0 }) => {
    const { ceilingBytes: ceiling, pool } = found;
    if (pool !== 'gtt' || ceiling === null || reading.ramBytes === null || reading.ramIsContainers)
      return false;
    const { bytes, text } = limitFor(reading.ramBytes, reading);
    if (ceiling >= 0.75 * bytes && !(ceiling < modelBytes && modelBytes <= bytes)) return false;
    const isRaisedAlone =
      gpu.gttBytes !== null && gpu.gttBytes > ceiling && !isNear(gpu.gttBytes, ceiling);
    const aside = isRaisedAlone ? ' A larger amdgpu.gttsize alone does not raise that.' : '';
    return {
      problem: `HIP can have only ${inBytes(ceiling)} of ${inBytes(reading.ramBytes)} of RAM.${aside}`,
      change: text,
    };
  },

  ttmChangedLate: ({ gpu: { kfdPoolBytes }, found, reading: { ttmBytes, ttmModule, pageBytes } }) =>
    found.pool === 'gtt' &&
    kfdPoolBytes !== null &&
    ttmBytes !== null &&
    !isNear(kfdPoolBytes, ttmBytes) && {
      problem: `The TTM limit is ${inBytes(ttmBytes)}, but KFD keeps the ${inBytes(kfdPoolBytes)} that it saw when the driver loaded.`,
      change: `boot with ${ttmModule ?? 'ttm'}.pages_limit=${Math.floor(ttmBytes / (pageBytes ?? 4096))}`,
    },

  gttInUse: ({ gpu: { gttBytes, gttUsedBytes: used }, reading: { kfdProcesses } }) =>
    used !== null &&
    used > Math.max(2 * gib, (gttBytes ?? 0) / 10) && {
      problem: `${inBytes(used)} of GTT is in use${kfdProcesses === 0 ? ', and no process has HIP open' : ''}.`,
      change:
        'end the programs that use the GPU; if it stays in use, dead processes have leaked it, so reboot',
    },
};

const windowsRules: Record<string, Rule> = {
  modelOutsideCarveOut: ({ gpu: { carveOutBytes }, modelBytes = 0 }) =>
    carveOutBytes !== null &&
    modelBytes > carveOutBytes && {
      problem: `The carve-out of ${inBytes(carveOutBytes)} does not hold the model, and on Windows the part in shared memory is much slower.`,
      change: `set the carve-out (Variable Graphics Memory) to more than ${inBytes(modelBytes)}`,
    },

  oldHipRuntime: ({ gpu, found, reading }) => {
    const { carveOutBytes: carveOut, hipTotalBytes: total } = gpu;
    const aperture = apertureOf(gpu, reading);
    if (carveOut === null || total === null || aperture === null || found.ceilingBytes === null)
      return false;
    const [older, newer] = windowsHipTotals(carveOut, aperture);
    return (
      isNear(total, older) &&
      !isNear(total, newer) && {
        problem: `HIP says ${inBytes(total)}, but about ${inBytes(found.ceilingBytes)} can be allocated: this runtime counts three quarters of shared memory.`,
        change: `use a newer HIP runtime, which says ${inBytes(newer)}`,
      }
    );
  },
};

const commonRules: Record<string, Rule> = {
  hipInconsistent: ({ gpu }) =>
    isHipInconsistent(gpu) && {
      problem: `HIP says that ${inBytes(gpu.hipFreeBytes ?? 0)} is free of ${inBytes(gpu.hipTotalBytes ?? 0)}. That is inconsistent, so only KFD's figure is used.`,
      change: 'use another release of ROCm',
    },
};

function machineAdvice(reading: Reading, devices: readonly GpuDiagnosis[]): Advice[] {
  const { unifiedMemoryVariable: variable, ttmModule, cgroupLimitBytes: limit, ramBytes } = reading;
  const advice: Advice[] = [];
  const add = (id: string, problem: string, change: string): number =>
    advice.push({ id, problem, change });
  if (variable !== null && /^(0|false|off|no|)$/i.test(variable.trim())) {
    add(
      'zeroMeansOn',
      `GGML_CUDA_ENABLE_UNIFIED_MEMORY is ${show(variable)}, and to ggml any value means on.`,
      'unset GGML_CUDA_ENABLE_UNIFIED_MEMORY',
    );
  }
  if (argumentOf(reading, 'amdgpu.gtt_size') !== undefined) {
    add(
      'misspeltGttSize',
      'The kernel ignores amdgpu.gtt_size.',
      `remove it, and set ${ttmModule ?? 'ttm'}.pages_limit`,
    );
  }
  const otherModule = ttmModule === 'amdttm' ? 'ttm' : 'amdttm';
  const pages = argumentOf(reading, `${otherModule}.pages_limit`);
  if (
    ttmModule &&
    pages !== undefined &&
    argumentOf(reading, `${ttmModule}.pages_limit`) === undefined
  ) {
    add(
      'wrongTtmModule',
      `${otherModule}.pages_limit has no effect, as the driver uses ${ttmModule}.`,
      `boot with ${ttmModule}.pages_limit=${pages}`,
    );
  }
  if (reading.ramIsContainers) {
    add(
      'containerRam',
      "/proc/meminfo is the container's, so the machine's size is unknown.",
      'run the doctor on the host',
    );
  }
  if (limit !== null && ramBytes !== null && limit < ramBytes / 2 && devices.length > 0) {
    add(
      'cgroupLimit',
      `A control group allows ${inBytes(limit)}. Staging and managed memory count against that, and GTT does not.`,
      'raise its memory.max before relying on overflow',
    );
  }
  if (new Set(devices.map(({ integrated }) => integrated)).size > 1) {
    const choices = reading.devices.map(({ hipOrdinal, pci, name }) =>
      hipOrdinal === null ? (pci ?? name) : `HIP_VISIBLE_DEVICES=${hipOrdinal} for ${pci ?? name}`,
    );
    add(
      'mixedGpus',
      'The GPUs are of different kinds, and their memory is not one pool.',
      `choose by identity, not by position: ${choices.join(', ')}`,
    );
  }
  return advice;
}

export function advise(
  reading: Reading,
  devices: readonly GpuDiagnosis[],
  modelBytes: number | undefined,
): Advice[] {
  const forGpus = reading.devices.flatMap((gpu, i) => {
    const found = devices[i] as GpuDiagnosis;
    const forPlatform = reading.platform === 'linux' ? linuxRules : windowsRules;
    const rules = Object.entries({ ...commonRules, ...(found.integrated && forPlatform) });
    return rules.flatMap(([id, rule]) => {
      const advice = rule({ gpu, found, reading, modelBytes });
      return advice ? { id, ...advice } : [];
    });
  });
  return [...forGpus, ...machineAdvice(reading, devices)];
}
