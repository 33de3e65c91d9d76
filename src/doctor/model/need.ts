// All the memory that llama.cpp takes for a model and its context.
import { alignUp, sumOf } from '../../numbers.js';
import { tensorTypes } from '../../weights/gguf-format.js';
import type { CacheLayout } from './cache-layout.js';

export const cacheTypes = [
  'f32',
  'f16',
  'bf16',
  'q8_0',
  'q5_1',
  'q5_0',
  'q4_1',
  'q4_0',
  'iq4_nl',
] as const;
export type CacheType = (typeof cacheTypes)[number];

/** A model, and how it is to be run. */
export interface Workload {
  weightBytes: number;
  /** It is unknown if the model is only a size. */
  layout?: CacheLayout;
  /** The tokens of all sequences together. Without it, only the weights count. */
  context?: number;
  cacheType: CacheType;
  parallel: number;
  /** The engine maps the file, as llama.cpp does unless it is told not to. */
  isMapped: boolean;
  notes: string[];
}

export interface Need {
  /** The KV cache and the recurrent state. */
  cacheBytes: number;
  /** The compute buffers are only an estimate. */
  computeBytes: number;
  totalBytes: number;
}

/** llama.cpp rounds a context up to this many tokens, and computes this many at once. */
const [contextStep, batch] = [256, 512];
const mostContext = 2 ** 24;

/** A dense model of 70 billion parameters has one of the largest caches in common use. */
const guessedLayout: CacheLayout = {
  layers: Array(80).fill({ perToken: 2048, perSequence: 0 }),
  width: 8192,
  feedForward: 28_672,
  vocabulary: 128_256,
  trainedContext: undefined,
};

function bytesPerElement(type: CacheType): number {
  const [, , blockLength = 1, blockBytes = 0] =
    tensorTypes.find(([, name]) => name === type.toUpperCase()) ?? [];
  return blockBytes / blockLength;
}

export function needOf(workload: Workload): Need {
  const { weightBytes, layout = guessedLayout, context, cacheType, parallel } = workload;
  if (context === undefined) return { cacheBytes: 0, computeBytes: 0, totalBytes: weightBytes };
  const tokens = alignUp(
    Math.max(1, Math.floor(alignUp(context, contextStep) / parallel)),
    contextStep,
  );
  const ofSequence = sumOf(layout.layers, ({ perToken, window = Infinity, perSequence }) => {
    const kept = alignUp(Math.min(tokens, window + batch), contextStep);
    return kept * perToken * bytesPerElement(cacheType) + 4 * perSequence;
  });
  const cacheBytes = Math.ceil(ofSequence * parallel);
  // With flash attention, the largest tensors are the logits or one layer's, and the mask.
  const { width, feedForward, vocabulary } = layout;
  const floats = Math.max(vocabulary + 2 * width, 3 * feedForward + 4 * width);
  const computeBytes = Math.min(batch, context) * (4 * floats + 6 * tokens);
  return { cacheBytes, computeBytes, totalBytes: weightBytes + cacheBytes + computeBytes };
}

/** Gives 0 if none fits. It is never more than the model was trained for. */
export function longestContextIn(room: number, workload: Workload): number {
  const step = contextStep * workload.parallel;
  const most = Math.min(
    mostContext,
    (workload.layout?.trainedContext ?? mostContext) * workload.parallel,
  );
  let [fitting, failing] = [0, Math.ceil(most / step) + 1];
  while (failing - fitting > 1) {
    const middle = Math.floor((fitting + failing) / 2);
    if (needOf({ ...workload, context: middle * step }).totalBytes <= room) fitting = middle;
    else failing = middle;
  }
  return Math.min(most, fitting * step);
}
