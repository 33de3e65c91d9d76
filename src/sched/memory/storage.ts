import type { Space } from '../backend.js';
import type { FencedBuffer } from './fenced-buffer.js';

export type Fill = (bytes: Uint8Array) => void;

/** Memory whose address a plan learns only when it runs. */
export interface Home {
  readonly space: Space;
  readonly current: FencedBuffer;
  /** Whether `current` may ever be another buffer. */
  readonly canMove: boolean;
}

/** The memory behind a leaf, and how the host's writes get there. Calls never overlap. */
export interface Storage extends Home {
  /** The memory that the host writes, unless its writes are staged. */
  readonly written: FencedBuffer | undefined;

  /** A write calls `fill` before it returns, unless it must wait for memory. */
  write(offset: number, size: number, fill: Fill): Promise<void> | undefined;
  map(): Uint8Array;
  /** Frees the memory, after the work that uses it. */
  free(): Promise<void>;
}
