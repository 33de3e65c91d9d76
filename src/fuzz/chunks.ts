import { sumOf } from '../numbers.js';
import type { FuzzCase } from './case.js';

/** A run of items, such as tokens. `start` counts from the first item of the first sequence. */
export interface Chunk {
  readonly start: number;
  readonly length: number;
}

/** @internal Cuts each sequence into chunks of `size`, and a shorter last one. */
export function cut(sequences: readonly number[], size: number): Chunk[] {
  const chunks: Chunk[] = [];
  let start = 0;
  for (const total of sequences) {
    for (const end = start + total; start < end; start = Math.min(start + size, end)) {
      chunks.push({ start, length: Math.min(size, end - start) });
    }
  }
  return chunks;
}

/** @internal */
export function chunksOf({ prompts, packed, chunkSize }: FuzzCase): Chunk[] {
  return cut(packed ? [sumOf(prompts)] : prompts, chunkSize);
}
