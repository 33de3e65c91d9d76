import { diagnoseGpu, type GpuDiagnosis, vulkanRoomOf } from '../memory/gpu.js';
import {
  checkedReading,
  type GpuReading,
  type Reading,
  type SavedReading,
} from '../platform/reading.js';
import { requireCount, requireOptions } from '../validate.js';
import { advise } from './advice/advise.js';
import type { Advice, Plan } from './advice/plan.js';
import { type Step, stepsOf } from './advice/steps.js';
import { type Fit, fitInRam, fitOn, fitUnderVulkan } from './fit.js';
import {
  type CacheType,
  longestContextIn,
  type Need,
  needOf,
  type Workload,
} from './model/need.js';
import { type Answer, judgeStatements, type StatementName, statementNames } from './statements.js';

/** How a model does on one GPU. `fit` is under HIP. */
interface Placing {
  fit: Fit;
  vulkanFit: Fit;
  /** The longest contexts that fit now, or null if the room or the model's layers are unknown. */
  longestContext: { hip: number | null; vulkan: number | null };
}

interface JudgedModel extends Need {
  /** The weights alone. */
  bytes: number;
  context: number | null;
  cacheType: CacheType;
  parallel: number;
  /** The model's layers are unknown, so those of a large model stand in for them. */
  isCacheGuessed: boolean;
  notes: string[];
  /** Whether it fits in the host's RAM. */
  fit: Fit;
  /** Whether it fits now on some GPU, under HIP or Vulkan. With no AMD GPU, this is about RAM. */
  fits: Answer;
}

/** What the doctor makes of a reading. A null value is unknown. */
export interface Diagnosis {
  /** RAM and the carve-out together. */
  machineBytes: number | null;
  /** The AMD GPUs. With a model, each says whether that fits on it. */
  devices: (GpuDiagnosis & Partial<Placing>)[];
  statements: Record<StatementName, Answer>;
  reasons: Record<StatementName, string>;
  /** The statements that rest on a rule, where a reading is missing. */
  predicted: StatementName[];
  /** This is set if a model was given. */
  model?: JudgedModel;
  advice: Advice[];
  /** The settings that the advice comes to, and the steps that make them. */
  plan: Plan & { steps: Step[] };
  reading: Reading;
}

function machineOf(
  { ramBytes, ramIsContainers }: Reading,
  devices: readonly GpuDiagnosis[],
): number | null {
  let total = ramIsContainers ? null : ramBytes;
  for (const { integrated, carveOutBytes } of devices) {
    const part = integrated === false ? 0 : integrated && carveOutBytes;
    total = total === null || part === null ? null : total + part;
  }
  return total;
}

function place(
  workload: Workload,
  gpu: GpuReading,
  found: GpuDiagnosis,
  reading: Reading,
): Placing {
  const { totalBytes } = needOf(workload);
  const vulkanRoom = vulkanRoomOf(gpu, found, reading);
  const longestIn = (room: number | null): number | null =>
    room === null || (!workload.layout && workload.context === undefined)
      ? null
      : longestContextIn(room, workload);
  return {
    fit: fitOn(totalBytes, found, reading),
    vulkanFit: fitUnderVulkan(totalBytes, found, vulkanRoom),
    longestContext: { hip: longestIn(found.largestAllocationBytes), vulkan: longestIn(vulkanRoom) },
  };
}

function judgeModel(
  workload: Workload,
  placings: readonly Placing[],
  reading: Reading,
): JudgedModel {
  const { weightBytes, layout, context, cacheType, parallel, notes } = workload;
  const need = needOf(workload);
  const fit = fitInRam(need.totalBytes, reading);
  const answers = (
    placings.length > 0 ? placings.flatMap((each) => [each.fit, each.vulkanFit]) : [fit]
  ).map(({ answer }) => answer);
  return {
    bytes: weightBytes,
    ...need,
    context: context ?? null,
    cacheType,
    parallel,
    isCacheGuessed: !layout && context !== undefined,
    notes,
    fit,
    fits: (['yes', 'undecidable'] as const).find((answer) => answers.includes(answer)) ?? 'no',
  };
}

/** @internal */
export function diagnoseWorkload(given: SavedReading, workload: Workload | undefined): Diagnosis {
  const reading = checkedReading(given);
  const devices = reading.devices.map((gpu) => diagnoseGpu(gpu, reading));
  const placings = workload
    ? reading.devices.map((gpu, i) => place(workload, gpu, devices[i] as GpuDiagnosis, reading))
    : [];
  const machineBytes = machineOf(reading, devices);
  const judged = judgeStatements(reading, machineBytes);
  const each = <T>(pick: (name: StatementName) => T): Record<StatementName, T> =>
    Object.fromEntries(statementNames.map((name) => [name, pick(name)])) as Record<
      StatementName,
      T
    >;
  const { advice, plan } = advise(reading, devices, workload);
  const oldCarveOut = devices.find(({ integrated }) => integrated)?.carveOutBytes ?? null;
  return {
    machineBytes,
    devices: devices.map((gpu, i) => ({ ...gpu, ...placings[i] })),
    statements: each((name) => judged[name].answer),
    reasons: each((name) => judged[name].reason),
    predicted: statementNames.filter((name) => judged[name].predicted),
    ...(workload && { model: judgeModel(workload, placings, reading) }),
    advice,
    plan: { ...plan, steps: stepsOf(plan, reading, oldCarveOut) },
    reading,
  };
}

/** Judges a reading of this machine or of another. It reads nothing itself. */
export function diagnose(given: SavedReading, options: { modelBytes?: number } = {}): Diagnosis {
  const { modelBytes } = requireOptions(options, ['modelBytes']);
  if (modelBytes === undefined) return diagnoseWorkload(given, undefined);
  const weightBytes = requireCount('modelBytes', modelBytes);
  return diagnoseWorkload(given, {
    weightBytes,
    cacheType: 'f16',
    parallel: 1,
    isMapped: true,
    notes: [],
  });
}
