/**
 * Many records for one call into the addon, which reads them with native/addon/packet.h. Reading
 * one property of an object from there costs as much as dozens of these numbers.
 */
export class Packet {
  #words: Float64Array;
  #length = 0;
  readonly #items = new Map<unknown, number>();

  constructor(expectedWords = 0) {
    this.#words = new Float64Array(expectedWords + 64);
  }

  put(word: number): this {
    if (this.#length === this.#words.length) {
      const larger = new Float64Array(2 * this.#length);
      larger.set(this.#words);
      this.#words = larger;
    }
    this.#words[this.#length++] = word;
    return this;
  }

  /** A string, a handle or an array. Each crosses once, however often it is named. */
  item(item: unknown): this {
    const known = this.#items.get(item);
    if (known === undefined) this.#items.set(item, this.#items.size);
    return this.put(known ?? this.#items.size - 1);
  }

  get contents(): PacketContents {
    return [this.#words.subarray(0, this.#length), [...this.#items.keys()]];
  }
}

export type PacketContents = readonly [words: Float64Array, items: readonly unknown[]];
