const alignment = 128;

/** Plans offsets in one block of memory, reusing what has been released. */
export class Allocator {
  /** None touches another or the tail. */
  readonly #holes: { offset: number; size: number }[] = [];
  #tail = 0;
  #peak = 0;

  /** The size that the block needs. */
  get peak(): number {
    return this.#peak;
  }

  /** Takes the smallest hole that fits, or else extends the tail. */
  allocate(bytes: number): number {
    const size = aligned(bytes);
    const [hole] = this.#holes.filter((free) => free.size >= size).sort((a, b) => a.size - b.size);
    if (!hole) {
      this.#tail += size;
      this.#peak = Math.max(this.#peak, this.#tail);
      return this.#tail - size;
    }
    hole.offset += size;
    hole.size -= size;
    if (hole.size === 0) this.#holes.splice(this.#holes.indexOf(hole), 1);
    return hole.offset - size;
  }

  release(offset: number, bytes: number): void {
    let [begin, end] = [offset, offset + aligned(bytes)];
    const touching = this.#holes.filter(
      (hole) => hole.offset + hole.size === begin || hole.offset === end,
    );
    for (const hole of touching) {
      begin = Math.min(begin, hole.offset);
      end = Math.max(end, hole.offset + hole.size);
      this.#holes.splice(this.#holes.indexOf(hole), 1);
    }
    if (end === this.#tail) this.#tail = begin;
    else this.#holes.push({ offset: begin, size: end - begin });
  }
}

function aligned(bytes: number): number {
  return Math.ceil(bytes / alignment) * alignment;
}
