import type { Diagnosis } from '../doctor/diagnose.js';
import type { Fit } from '../doctor/fit.js';
import { statementNames } from '../doctor/statements.js';
import { heapSumOf, isHipInconsistent } from '../memory/gpu.js';
import type { SearchResult } from '../memory/search.js';
import type { GpuReading } from '../platform/reading.js';
import { inBytes, printable } from '../text.js';
import { table } from './output.js';

type Row = [layer: string, reports: string, note: string];

const sizeOf = (bytes: number | null): string => (bytes === null ? 'unknown' : inBytes(bytes));
const noted = (bytes: number | null, what: string): string =>
  bytes === null ? '' : `${inBytes(bytes)} ${what}`;
const pools = {
  'carve-out': 'the carve-out',
  gtt: 'GTT',
  shared: 'the carve-out and shared memory',
  vram: 'its own memory',
  ram: 'RAM',
};

function describeFit({ answer, pool, reason }: Fit): string {
  const where = pool ? pools[pool] : '';
  const verdicts = {
    yes: `fits in ${where}`,
    overflow: `fits only with allocation=overflow from ${where}`,
    no: `does not fit in ${where}`,
    undecidable: 'is undecidable',
  };
  return `${verdicts[answer]}: ${reason}`;
}

function gpuRows(
  gpu: GpuReading,
  found: Diagnosis['devices'][number],
  { reading, machineBytes }: Diagnosis,
): Row[] {
  const isLinux = reading.platform === 'linux';
  const kind =
    found.integrated === null
      ? 'integrated or not is undecidable'
      : found.integrated
        ? 'integrated'
        : 'discrete';
  const sum = heapSumOf(gpu);
  const heaps =
    gpu.vulkanHeaps?.map(
      ({ bytes, deviceLocal }) => `${inBytes(bytes)} ${deviceLocal ? 'device-local' : 'host'}`,
    ) ?? [];
  const excess = (bytes: number | null): string[] =>
    found.integrated && bytes !== null && bytes > (machineBytes ?? Infinity)
      ? ['more than the machine has']
      : [];
  const hip = [
    noted(gpu.hipFreeBytes, 'free'),
    ...(isHipInconsistent(gpu) ? ['inconsistent'] : []),
  ];
  const idle =
    found.pool && found.ceilingBytes !== null
      ? `predicted, from ${pools[found.pool]}; ${inBytes(found.ceilingBytes)} when idle`
      : '';
  return [
    [`GPU ${gpu.pci ?? ''}`, '', [gpu.name, gpu.gfx, kind].filter(Boolean).join(', ')],
    [
      found.integrated ? '  carve-out' : '  VRAM',
      sizeOf(gpu.carveOutBytes),
      noted(gpu.carveOutUsedBytes, 'used'),
    ],
    [isLinux ? '  GTT' : '  shared', sizeOf(gpu.gttBytes), noted(gpu.gttUsedBytes, 'used')],
    ...(isLinux ? [['  KFD pool', sizeOf(gpu.kfdPoolBytes), ''] as Row] : []),
    ['  HIP', sizeOf(gpu.hipTotalBytes), hip.join('; ')],
    ['  Vulkan heaps', sizeOf(sum), [heaps.join(' + '), ...excess(sum)].join('; ')],
    ['  ggml', sizeOf(gpu.ggmlTotalBytes), excess(gpu.ggmlTotalBytes).join('')],
    ['  largest allocation', sizeOf(found.largestAllocationBytes), idle],
  ];
}

function tableOf(diagnosis: Diagnosis): string {
  const { reading, machineBytes, devices } = diagnosis;
  const { cgroupLimitBytes: limit } = reading;
  const onLinux: Row[] = [
    [
      'cgroup',
      limit === null ? 'none found' : inBytes(limit),
      noted(reading.cgroupFreeBytes, 'free'),
    ],
    [
      'TTM limit',
      sizeOf(reading.ttmBytes),
      reading.ttmModule ? `${reading.ttmModule}.pages_limit` : '',
    ],
  ];
  const rows: Row[] = [
    ['layer', 'reports', ''],
    ['the machine', sizeOf(machineBytes), 'what it really has: RAM and any carve-out'],
    ['RAM', sizeOf(reading.ramBytes), noted(reading.availableBytes, 'available')],
    ...(reading.platform === 'linux'
      ? onLinux
      : [['commit', '', noted(reading.commitFreeBytes, 'free')] as Row]),
    ...reading.devices.flatMap((gpu, i) =>
      gpuRows(gpu, devices[i] as Diagnosis['devices'][number], diagnosis),
    ),
  ];
  const aligned = table(rows.map(([layer, reports]) => [printable(layer), reports])).split('\n');
  return aligned.map((line, i) => `${line}  ${printable(rows[i]?.[2] ?? '')}`.trimEnd()).join('\n');
}

export function describeSearch(
  device: string,
  { bytes, boundBytes, limitedBy }: SearchResult,
): string {
  const limits = {
    allocation: 'a larger one is refused',
    corruption: 'a larger one did NOT READ BACK what was written',
    memory: `the search stops at ${inBytes(boundBytes)}, which is what is available now`,
    time: 'then time ran out',
  };
  return `Largest verified allocation on ${device}: ${inBytes(bytes)}; ${limits[limitedBy]}.`;
}

export function describeDiagnosis(diagnosis: Diagnosis): string {
  const { reading, devices, statements, reasons, model, advice } = diagnosis;
  const fits = !model
    ? []
    : [
        `The model's ${inBytes(model.bytes)} of weights, before caches and scratch:`,
        ...devices.flatMap(({ pci, name, fit }) =>
          fit ? `  on ${pci ?? name ?? 'the GPU'} it ${describeFit(fit)}` : [],
        ),
        `  on the CPU it ${describeFit(model.fit)}`,
      ];
  const paragraphs = [
    [
      ...(devices.length === 0 ? ['No AMD GPU was found.'] : reading.gaps),
      ...(reading.otherGpus.length > 0 ? [`Not judged: ${reading.otherGpus.join(', ')}.`] : []),
    ],
    statementNames.map((name) => `${name}: ${statements[name]} (${reasons[name]})`),
    fits,
    ...advice.map(({ problem, change }) => [problem, `  To mend it, ${change}.`]),
  ];
  const texts = paragraphs
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.map(printable).join('\n'));
  return [tableOf(diagnosis), ...texts].join('\n\n');
}
