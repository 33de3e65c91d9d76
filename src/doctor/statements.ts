import {
  apertureOf,
  carveOutOf,
  gttOf,
  heapSumOf,
  hipPoolOf,
  isIntegrated,
  isNear,
  poolIsCarveOut,
  windowsHipTotals,
} from '../memory/gpu.js';
import type { GpuReading, Reading } from '../platform/reading.js';
import { inBytes } from '../text.js';

export const statementNames = ['overReport', 'sumsHeaps', 'hipIsCarveOutOnly'] as const;
export type StatementName = (typeof statementNames)[number];
export type Answer = 'yes' | 'no' | 'undecidable';

export interface Statement {
  answer: Answer;
  /** The answer rests on a documented rule, because a reading is missing. */
  predicted: boolean;
  reason: string;
}

type Judge = (gpu: GpuReading, reading: Reading, machineBytes: number | null) => Statement;

const undecidable = (reason: string): Statement => ({
  answer: 'undecidable',
  predicted: false,
  reason,
});
const decided = (holds: boolean, reason: string, predicted = false): Statement => ({
  answer: holds ? 'yes' : 'no',
  predicted,
  reason: predicted ? `a prediction: ${reason}` : reason,
});

const overReport: Judge = (gpu, reading, machineBytes) => {
  if (machineBytes === null) return undecidable("the machine's size is unknown");
  const against = (what: string, claimed: number, predicted?: boolean): Statement =>
    decided(
      claimed > machineBytes,
      `${what} ${inBytes(claimed)}, and the machine has ${inBytes(machineBytes)}`,
      predicted,
    );
  const heaps = heapSumOf(gpu);
  if (gpu.ggmlTotalBytes !== null) return against('ggml claims', gpu.ggmlTotalBytes);
  if (heaps !== null) return against("Vulkan's heaps, which ggml adds up, come to", heaps);
  const shared = reading.platform === 'windows' ? apertureOf(gpu, reading) : gttOf(gpu, reading);
  const carveOut = carveOutOf(gpu);
  if (shared === null || carveOut === null)
    return undecidable('there is no Vulkan reading, and no GTT size to predict one from');
  return against('with no Vulkan reading, the heap rule gives', carveOut + shared, true);
};

const sumsHeaps: Judge = (gpu) => {
  const [heaps, total] = [heapSumOf(gpu), gpu.ggmlTotalBytes];
  if (heaps === null) return undecidable('there is no Vulkan reading');
  if (total === null)
    return undecidable("ggml's figure was not read; name a llama.cpp program with --llama");
  // ggml's figure is cut to whole MiB, and a heap that it left out may be as small as 256 of them.
  return decided(
    Math.abs(total - heaps) <= 2 ** 25,
    `ggml claims ${inBytes(total)}, and the heaps come to ${inBytes(heaps)}`,
  );
};

const hipIsCarveOutOnly: Judge = (gpu, reading) => {
  const [pool, carveOut] = [hipPoolOf(gpu), carveOutOf(gpu)];
  if (carveOut === null) return undecidable('the carve-out is unknown');
  const beside = `and the carve-out is ${inBytes(carveOut)}`;
  if (pool === null) {
    const aperture = reading.platform === 'windows' ? apertureOf(gpu, reading) : null;
    if (aperture === null) return undecidable("neither KFD nor HIP gave the size of HIP's pool");
    const [least] = windowsHipTotals(carveOut, aperture);
    return decided(
      isNear(least, carveOut),
      `HIP's rule gives at least ${inBytes(least)}, ${beside}`,
      true,
    );
  }
  const answer = poolIsCarveOut(gpu, reading);
  if (answer === null) return undecidable('the carve-out and the TTM limit are the same size');
  return decided(answer, `HIP's pool is ${inBytes(pool)}, ${beside}`);
};

/** The statements are about the integrated GPU, wherever it is in the list. */
export function judgeStatements(
  reading: Reading,
  machineBytes: number | null,
): Record<StatementName, Statement> {
  const kinds = reading.devices.map(isIntegrated);
  const integrated = reading.devices.filter((_, i) => kinds[i]);
  const answer = (judge: Judge): Statement => {
    const [first, ...others] = integrated.map((gpu) => judge(gpu, reading, machineBytes));
    if (!first)
      return undecidable(
        kinds.includes(null)
          ? 'no GPU is known to be integrated'
          : 'there is no integrated AMD GPU',
      );
    return others.every((other) => other.answer === first.answer)
      ? first
      : undecidable('the integrated GPUs differ');
  };
  return {
    overReport: answer(overReport),
    sumsHeaps: answer(sumsHeaps),
    hipIsCarveOutOnly: answer(hipIsCarveOutOnly),
  };
}
