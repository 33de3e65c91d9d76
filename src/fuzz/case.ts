import type { BufferType, InputPolicy, Timing } from '../index.js';

// A case is plain JSON, so that it can cross to a worker and be pasted into a test. Any number that
// picks something wraps round, so that every case that shrinking can reach is a valid one.

export interface DeviceRecipe {
  /** The first two kinds are the virtual device. The others are drivers, with and without own memory. */
  kind: 'integrated' | 'discrete' | 'promises' | 'host-only';
  /** Whether a virtual device is a peer of the first virtual one. */
  peer: boolean;
  /** The ops that the device does not have. */
  lacks: string[];
}

export interface WeightRecipe {
  /** Picks a backend. The CPU is the last. */
  on: number;
  /** A backend that has no such memory uses its own kind. */
  buffer: BufferType;
  type: 'f32' | 'f16' | 'bf16';
}

export const opKinds = [
  'scale',
  'embed',
  'project',
  'add',
  'mul',
  'gain',
  'add row',
  'silu',
  'rms norm',
  'softmax',
  'rope',
  'transposed',
  'attend',
  'recall',
  'store',
  'overwrite',
  'gelu',
  'layer norm',
  'neox rope',
  'rejoin',
  'choose',
] as const;

/** One op or a few, which give a value shaped `[width, tokens]`. */
export interface OpRecipe {
  kind: (typeof opKinds)[number];
  /** Each picks an earlier value, counting back from the latest. The earliest is an input. */
  a: number;
  b: number;
  /** Picks a weight, which serves as a table, a matrix or a cache. */
  weight: number;
  /** Picks a backend for the op, or leaves that to the scheduler. */
  on: number | null;
  /** A value that nothing uses is an output anyway. */
  output: boolean;
}

/** What the host does around one chunk. */
export interface Habit {
  /** Picks a graph. */
  graph: number;
  /** `reuse` keeps one graph for each chunk length. */
  planning: 'reuse' | 'rebuild' | 'reserve';
  /** How the largest input is written. `raw` stores through a lasting view. */
  features: 'whole' | 'part' | 'unchanged' | 'raw';
  /** An input that seldom changes. */
  gain: 'unchanged' | 'write';
  /** What happens to the weight that the chunk's number picks. */
  weight: 'unchanged' | 'write' | 'read' | 'replace';
  /** The inputs are written while the first device has no memory left. */
  squeezed: boolean;
  /** When the outputs are read. `behind` reads those of the chunk before. */
  reading: 'at the end' | 'behind' | 'now' | 'never' | 'synchronize';
  /**
   * By default, separate calls. A step writes the largest input whole. An `aborted step` is aborted
   * once it is submitted, and a `second step` follows one that was aborted before that.
   */
  calls?: 'separate' | 'step' | 'aborted step' | 'second step';
}

/** A scheduler, some graphs, and a run of chunks through them. */
export interface FuzzCase {
  devices: DeviceRecipe[];
  timing: Timing;
  inputs: InputPolicy;
  /** `null` is the default. */
  ringDepth: number | null;
  ringCap: number;
  pipelineCopies: number;
  offloadRows: number;
  /** The width is even, because rope turns pairs. */
  width: number;
  weights: WeightRecipe[];
  graphs: OpRecipe[][];
  /** The length of each sequence. */
  prompts: number[];
  chunkSize: number;
  /** Whether sequences share chunks, as in a server's batch, or each has a ragged last one. */
  packed: boolean;
  /** The chunks take these habits in turn. */
  habits: Habit[];
  /** Whether each call is awaited before the next is made. */
  awaited: boolean;
  /** Both ways of disposing leave work in flight. */
  ending: 'read' | 'dispose scheduler' | 'dispose devices';
}

/** @internal */
export function pick<T>(from: readonly T[], index: number): T {
  return from[index % from.length] as T;
}
