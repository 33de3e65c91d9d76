import { alignUp } from '../../numbers.js';

const alignment = 128;

/** Plans offsets in one block of memory, reusing what has been released. */
export class OffsetPlanner {
  // The first `#holes` entries are the holes, oldest first; none touches another or the tail. An
  // array that shrank would give up its memory, and allocating that again was a tenth of planning.
  readonly #offsets: number[] = [];
  readonly #sizes: number[] = [];
  #holes = 0;
  #tail = 0;
  #peak = 0;

  /** The size that the block needs. */
  get peak(): number {
    return this.#peak;
  }

  /** Takes the smallest hole that fits, or else extends the tail. */
  allocate(bytes: number): number {
    if (bytes === 0) return 0;
    const size = alignUp(bytes, alignment);
    let best = -1;
    let bestSize = Infinity;
    for (let hole = 0; hole < this.#holes; hole++) {
      const free = this.#sizes[hole] as number;
      if (free < size || free >= bestSize) continue;
      best = hole;
      bestSize = free;
    }
    if (best < 0) {
      this.#tail += size;
      this.#peak = Math.max(this.#peak, this.#tail);
      return this.#tail - size;
    }
    const offset = this.#offsets[best] as number;
    if (bestSize === size) this.#remove(best);
    else this.#set(best, offset + size, bestSize - size);
    return offset;
  }

  release(offset: number, bytes: number): void {
    if (bytes === 0) return;
    let begin = offset;
    let end = offset + alignUp(bytes, alignment);
    for (let hole = this.#holes - 1; hole >= 0; hole--) {
      const start = this.#offsets[hole] as number;
      const size = this.#sizes[hole] as number;
      if (start + size === begin) begin = start;
      else if (start === end) end += size;
      else continue;
      this.#remove(hole);
    }
    if (end === this.#tail) this.#tail = begin;
    else this.#set(this.#holes++, begin, end - begin);
  }

  #set(hole: number, offset: number, size: number): void {
    this.#offsets[hole] = offset;
    this.#sizes[hole] = size;
  }

  #remove(hole: number): void {
    this.#holes -= 1;
    for (let i = hole; i < this.#holes; i++)
      this.#set(i, this.#offsets[i + 1] as number, this.#sizes[i + 1] as number);
  }
}
