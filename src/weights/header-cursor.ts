import type { SourceFile } from './source-file.js';

/** The largest real headers, with vocabularies of 250,000 tokens, are near 15 MiB. */
const mostHeaderBytes = 256 * 2 ** 20;
const windowBytes = 2 ** 20;

/** Reads a file's header from front to back, little-endian, checking each size before using it. */
export class HeaderCursor {
  position = 0;
  #window = Buffer.alloc(0);
  #windowStart = 0;

  constructor(readonly file: SourceFile) {}

  /** Checks that `size` more bytes of header could follow. */
  expect(size: number): void {
    const end = this.position + size;
    if (end > this.file.size) {
      throw this.file.error(
        `it is cut short: its header needs ${end} bytes, and it has ${this.file.size}`,
      );
    }
    if (end > mostHeaderBytes) throw this.file.error('its header is over the limit of 256 MiB');
  }

  bytes(size: number): Buffer {
    this.expect(size);
    if (this.position + size > this.#windowStart + this.#window.length) {
      const length = Math.min(Math.max(size, windowBytes), this.file.size - this.position);
      this.#window = Buffer.allocUnsafe(length);
      this.#windowStart = this.position;
      this.file.read(this.#window, this.position);
    }
    const start = this.position - this.#windowStart;
    this.position += size;
    return this.#window.subarray(start, start + size);
  }

  u32(): number {
    return this.bytes(4).readUInt32LE();
  }

  /** The result is inexact from 2^53 on, which is past any size that `expect` lets through. */
  u64(): number {
    return Number(this.bytes(8).readBigUInt64LE());
  }

  string(): string {
    return this.bytes(this.u64()).toString();
  }
}
