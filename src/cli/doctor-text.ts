import type { Diagnosis } from '../doctor/diagnose.js';
import type { Fit } from '../doctor/fit.js';
import { type StatementName, statementNames } from '../doctor/statements.js';
import { heapSumOf, isHipInconsistent } from '../memory/gpu.js';
import type { SearchResult } from '../memory/search.js';
import type { GpuReading } from '../platform/reading.js';
import { inBytes, printable } from '../text.js';
import { poolNames, verdictParagraphs } from './doctor-verdict.js';
import { table } from './output.js';

type Row = [layer: string, reports: string, note: string];

const sizeOf = (bytes: number | null): string => (bytes === null ? 'unknown' : inBytes(bytes));
const noted = (bytes: number | null, what: string): string =>
  bytes === null ? '' : `${inBytes(bytes)} ${what}`;
const explained = (meaning: string | false | null, used: number | null): string =>
  [meaning, noted(used, 'used')].filter(Boolean).join('; ');

function describeFit({ answer, pool, reason }: Fit, names = poolNames): string {
  const where = pool ? names[pool] : '';
  const verdicts = {
    yes: `fits in ${where}`,
    overflow: `fits only if it overflows from ${where}, as under \`hostfence env --check-runtime --allocation overflow\``,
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
      ? `predicted, from ${poolNames[found.pool]}; ${inBytes(found.ceilingBytes)} when idle`
      : '';
  return [
    [`GPU ${gpu.pci ?? ''}`, '', [gpu.name, gpu.gfx, kind].filter(Boolean).join(', ')],
    [
      found.integrated ? '  carve-out' : '  VRAM',
      found.carveOutBytes === 0 ? 'none' : sizeOf(found.carveOutBytes),
      explained(found.integrated && 'set aside for the GPU by the firmware', gpu.carveOutUsedBytes),
    ],
    [
      isLinux ? '  GTT' : '  shared',
      sizeOf(gpu.gttBytes),
      explained('RAM that the GPU may borrow', gpu.gttUsedBytes),
    ],
    ...(isLinux
      ? [['  KFD pool', sizeOf(gpu.kfdPoolBytes), 'what the kernel offers to HIP'] as Row]
      : []),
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
      `the most RAM that all GPUs may borrow${reading.ttmModule ? `: ${reading.ttmModule}.pages_limit` : ''}`,
    ],
  ];
  const rows: Row[] = [
    ['layer', 'reports', ''],
    ['the machine', sizeOf(machineBytes), 'what it really has: RAM and any carve-out'],
    [
      'RAM',
      sizeOf(reading.ramBytes),
      [
        noted(reading.availableBytes, 'available'),
        noted(reading.ttmPoolBytes || null, 'more kept by the GPU driver'),
      ]
        .filter(Boolean)
        .join(', and '),
    ],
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

const questions: Record<StatementName, string> = {
  overReport: 'Does ggml claim more memory than the machine has?',
  sumsHeaps: "Is ggml's figure the sum of Vulkan's heaps?",
  hipIsCarveOutOnly: 'Does HIP use only the carve-out?',
};

function modelLines({ devices, model, reading }: Diagnosis): string[] {
  if (!model) return [];
  const { bytes, context, cacheBytes, cacheType, computeBytes, isCacheGuessed } = model;
  const parts =
    context === null
      ? `The weights are ${inBytes(bytes)}. A context comes on top of that; --context adds it.`
      : `The weights are ${inBytes(bytes)}, the ${cacheType} cache is ${inBytes(cacheBytes)}${isCacheGuessed ? ' (a guess)' : ''}, and the compute buffers are ${inBytes(computeBytes)} (an estimate).`;
  const vulkanNames = {
    ...poolNames,
    shared: reading.platform === 'linux' ? 'the carve-out and GTT' : poolNames.shared,
  };
  const upTo = (longest: number | null | undefined): string =>
    longest ? `; the longest context that fits is ${longest}` : '';
  return [
    parts,
    ...model.notes,
    ...devices.flatMap(({ pci, name, fit, vulkanFit, longestContext }) =>
      fit && vulkanFit
        ? [
            `  on ${pci ?? name ?? 'the GPU'} under HIP it ${describeFit(fit)}${upTo(longestContext?.hip)}`,
            `  on ${pci ?? name ?? 'the GPU'} under Vulkan it ${describeFit(vulkanFit, vulkanNames)}${upTo(longestContext?.vulkan)}`,
          ]
        : [],
    ),
    `  on the CPU it ${describeFit(model.fit)}`,
  ];
}

export function describeDiagnosis(diagnosis: Diagnosis): string {
  const { reading, devices, statements, reasons } = diagnosis;
  const textsOf = (paragraphs: string[][]): string[] =>
    paragraphs.filter((lines) => lines.length > 0).map((lines) => lines.map(printable).join('\n'));
  const gaps = [
    ...(devices.length === 0 ? [] : reading.gaps),
    ...(reading.otherGpus.length > 0 ? [`Not judged: ${reading.otherGpus.join(', ')}.`] : []),
  ];
  const answers = statementNames.flatMap((name) => [
    questions[name],
    `  ${name}: ${statements[name]} (${reasons[name]})`,
  ]);
  return [
    ...textsOf([...verdictParagraphs(diagnosis), modelLines(diagnosis)]),
    tableOf(diagnosis),
    ...textsOf([gaps, answers]),
  ].join('\n\n');
}
