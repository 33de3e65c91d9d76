import { diagnoseGpu, type GpuDiagnosis } from '../memory/gpu.js';
import { checkedReading, type Reading, type SavedReading } from '../platform/reading.js';
import { requireCount, requireOptions } from '../validate.js';
import { type Advice, advise } from './advice.js';
import { type Fit, fitInRam, fitOn } from './fit.js';
import { type Answer, judgeStatements, type StatementName, statementNames } from './statements.js';

/** What the doctor makes of a reading. A null value is unknown. */
export interface Diagnosis {
  /** RAM and the carve-out together. */
  machineBytes: number | null;
  /** The AMD GPUs. With a model, each says whether that fits on it. */
  devices: (GpuDiagnosis & { fit?: Fit })[];
  statements: Record<StatementName, Answer>;
  reasons: Record<StatementName, string>;
  /** The statements that rest on a rule, where a reading is missing. */
  predicted: StatementName[];
  /** This is set if a model was given. Its `fit` is for the host's RAM. */
  model?: { bytes: number; fit: Fit };
  advice: Advice[];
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

/** Judges a reading of this machine or of another. It reads nothing itself. */
export function diagnose(given: SavedReading, options: { modelBytes?: number } = {}): Diagnosis {
  const { modelBytes } = requireOptions(options, ['modelBytes']);
  if (modelBytes !== undefined) requireCount('modelBytes', modelBytes);
  const reading = checkedReading(given);
  const devices = reading.devices.map((gpu) => diagnoseGpu(gpu, reading));
  const machineBytes = machineOf(reading, devices);
  const judged = judgeStatements(reading, machineBytes);
  const each = <T>(pick: (name: StatementName) => T): Record<StatementName, T> =>
    Object.fromEntries(statementNames.map((name) => [name, pick(name)])) as Record<
      StatementName,
      T
    >;
  return {
    machineBytes,
    devices: devices.map((gpu) =>
      modelBytes === undefined ? gpu : { ...gpu, fit: fitOn(modelBytes, gpu, reading) },
    ),
    statements: each((name) => judged[name].answer),
    reasons: each((name) => judged[name].reason),
    predicted: statementNames.filter((name) => judged[name].predicted),
    ...(modelBytes !== undefined && {
      model: { bytes: modelBytes, fit: fitInRam(modelBytes, reading) },
    }),
    advice: advise(reading, devices, modelBytes),
    reading,
  };
}
