// Advice that has nothing to do with the size of a pool.
import {
  apertureOf,
  type GpuDiagnosis,
  gib,
  isHipInconsistent,
  isNear,
  windowsHipTotals,
} from '../../memory/gpu.js';
import type { GpuReading, Reading } from '../../platform/reading.js';
import { inBytes } from '../../text.js';
import { show } from '../../validate.js';
import { type Advice, nameOfArgument } from './plan.js';

type Remedy = Pick<Advice, 'id' | 'problem' | 'change'>;

/** The kernel arguments that do nothing, each kind with its problem. */
export function idleArgumentsOf({
  kernelArguments,
  ttmModule,
}: Reading): { id: string; problem: string; given: string[] }[] {
  const named = (isIdle: (name: string) => boolean): string[] =>
    kernelArguments.filter((argument) => isIdle(nameOfArgument(argument)));
  const otherModule = ttmModule === 'amdttm' ? 'ttm' : 'amdttm';
  // Guides give both modules' arguments, which does no harm.
  const isCovered = named((name) => name === `${ttmModule}.pages_limit`).length > 0;
  const isWrong =
    ttmModule && !isCovered && named((name) => name === `${otherModule}.pages_limit`).length > 0;
  return [
    {
      id: 'misspeltGttSize',
      problem: 'The kernel ignores amdgpu.gtt_size.',
      given: named((name) => name === 'amdgpu.gtt_size'),
    },
    {
      id: 'wrongTtmModule',
      problem: `${otherModule}.pages_limit has no effect, as the driver uses ${ttmModule}.`,
      given: isWrong ? named((name) => name.startsWith(`${otherModule}.`)) : [],
    },
  ].filter(({ given }) => given.length > 0);
}

function oldHipRuntime(gpu: GpuReading, found: GpuDiagnosis, reading: Reading): Remedy | false {
  const { carveOutBytes: carveOut, hipTotalBytes: total } = gpu;
  const aperture = apertureOf(gpu, reading);
  if (carveOut === null || total === null || aperture === null || found.ceilingBytes === null)
    return false;
  const [older, newer] = windowsHipTotals(carveOut, aperture);
  return (
    isNear(total, older) &&
    !isNear(total, newer) && {
      id: 'oldHipRuntime',
      problem: `HIP says ${inBytes(total)}, but about ${inBytes(found.ceilingBytes)} can be allocated: this runtime counts three quarters of shared memory.`,
      change: `use a newer HIP runtime, which says ${inBytes(newer)}`,
    }
  );
}

export function driverRemedies(gpu: GpuReading, found: GpuDiagnosis, reading: Reading): Remedy[] {
  const { gttBytes, gttUsedBytes: used } = gpu;
  const isLinux = reading.platform === 'linux';
  const remedies = [
    isHipInconsistent(gpu) && {
      id: 'hipInconsistent',
      problem: `HIP says that ${inBytes(gpu.hipFreeBytes ?? 0)} is free of ${inBytes(gpu.hipTotalBytes ?? 0)}. That is inconsistent, so only KFD's figure is used.`,
      change: 'use another release of ROCm',
    },
    found.integrated && !isLinux && oldHipRuntime(gpu, found, reading),
    found.integrated &&
      isLinux &&
      used !== null &&
      used > Math.max(2 * gib, (gttBytes ?? 0) / 10) && {
        id: 'gttInUse',
        problem: `${inBytes(used)} of GTT is in use${reading.kfdProcesses === 0 ? ', and no process has HIP open' : ''}.`,
        change:
          'end the programs that use the GPU; if it stays in use, dead processes have leaked it, so reboot',
      },
  ];
  return remedies.filter((remedy) => !!remedy);
}

export function environmentRemedies(reading: Reading, devices: readonly GpuDiagnosis[]): Remedy[] {
  const { unifiedMemoryVariable: variable, cgroupLimitBytes: limit, ramBytes } = reading;
  const choices = reading.devices.map(({ hipOrdinal, pci, name }) =>
    hipOrdinal === null ? (pci ?? name) : `HIP_VISIBLE_DEVICES=${hipOrdinal} for ${pci ?? name}`,
  );
  const remedies = [
    variable !== null &&
      /^(0|false|off|no|)$/i.test(variable.trim()) && {
        id: 'zeroMeansOn',
        problem: `GGML_CUDA_ENABLE_UNIFIED_MEMORY is ${show(variable)}, and to ggml any value means on.`,
        change: 'unset GGML_CUDA_ENABLE_UNIFIED_MEMORY',
      },
    reading.ramIsContainers && {
      id: 'containerRam',
      problem: "/proc/meminfo is the container's, so the machine's size is unknown.",
      change: 'run the doctor on the host',
    },
    limit !== null &&
      ramBytes !== null &&
      limit < ramBytes / 2 &&
      devices.length > 0 && {
        id: 'cgroupLimit',
        problem: `A control group allows ${inBytes(limit)}. Staging and managed memory count against that, and GTT does not.`,
        change: 'raise its memory.max before relying on overflow',
      },
    new Set(devices.map(({ integrated }) => integrated)).size > 1 &&
      reading.visibleDevicesVariable === null && {
        id: 'mixedGpus',
        problem: 'The GPUs are of different kinds, and their memory is not one pool.',
        change: `set HIP_VISIBLE_DEVICES, and choose by identity, not by position: ${choices.join(', ')}`,
      },
  ];
  return remedies.filter((remedy) => !!remedy);
}
