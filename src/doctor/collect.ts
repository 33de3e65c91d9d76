import { FileError, UsageError } from '../errors.js';
import { readText } from '../files.js';
import { readSystem } from '../platform/index.js';
import { checkedReading, type Reading } from '../platform/reading.js';
import { requireOptions, requireString } from '../validate.js';
import { addProbes } from './probes.js';

export interface ReadOptions {
  /** Reads `sys/` and `proc/` under this folder, and nothing of this machine. */
  root?: string;
  /** A program of llama.cpp, which is run with `--list-devices` for ggml's own figure. */
  llama?: string;
}

/** Reads what each layer says of the machine's memory. It changes nothing, and needs no root. */
export async function readMachine(options: ReadOptions = {}): Promise<Reading> {
  const { root, llama } = requireOptions(options, ['root', 'llama']);
  if (llama !== undefined) requireString('llama', llama);
  if (root !== undefined) {
    if (llama !== undefined)
      throw new UsageError("llama would read this machine, and root another's files");
    return checkedReading(readSystem(requireString('root', root)));
  }
  const reading = checkedReading(readSystem());
  reading.unifiedMemoryVariable = process.env.GGML_CUDA_ENABLE_UNIFIED_MEMORY ?? null;
  reading.visibleDevicesVariable =
    process.env.HIP_VISIBLE_DEVICES ?? process.env.ROCR_VISIBLE_DEVICES ?? null;
  await addProbes(reading, llama);
  return reading;
}

/** A file of `doctor --json`, or of its `reading` alone. */
export async function readSavedReading(path: string): Promise<Reading> {
  const text = await readText(path);
  try {
    const saved = JSON.parse(text);
    return checkedReading(saved?.reading ?? saved);
  } catch (error) {
    if (!(error instanceof SyntaxError || error instanceof UsageError)) throw error;
    throw new FileError(`${path}: it is not a saved reading: ${error.message}`);
  }
}
