import { asElements } from '../../device/elements.js';
import type { Storage } from '../memory/storage.js';

/** A larger `i32` tensor on a device is a packed weight, and a copy would double its memory. */
const mostBytesCopied = 4 * 2 ** 20;

/** The elements of an `i32` leaf, whenever the host can have them without a wait. */
export class KnownIndices {
  readonly #storage: Storage;
  #view: Uint8Array | undefined;
  /** For host memory this caches the last read. For device memory it is what the host has written. */
  #copy: Uint8Array | undefined;

  constructor(storage: Storage) {
    this.#storage = storage;
    if (this.#keepsWrites) this.#copy = new Uint8Array(this.#size);
  }

  get elements(): Int32Array | undefined {
    const { written } = this.#storage;
    if (written && !this.#copy) {
      const reading = { reads: [{ begin: 0, end: this.#size }], writes: [] };
      if (written.conflicts(reading).size > 0) return undefined;
      if (!this.#view) this.#copy = written.buffer.read();
    }
    const bytes = this.#view ?? this.#copy;
    return bytes && asElements('i32', bytes);
  }

  noteHostWrite(offset: number, bytes: Uint8Array): void {
    if (!this.#keepsWrites) this.#copy = undefined;
    else if (this.#copy) this.#copy.set(bytes, offset);
    else if (bytes.length === this.#size) this.#copy = bytes.slice();
  }

  noteDeviceWrite(): void {
    this.#copy = undefined;
  }

  noteView(view: Uint8Array): void {
    this.#view = view;
    this.#copy = undefined;
  }

  release(): void {
    this.#view = this.#copy = undefined;
  }

  get #size(): number {
    return this.#storage.current.buffer.size;
  }

  get #keepsWrites(): boolean {
    return !this.#storage.written && this.#size <= mostBytesCopied;
  }
}
