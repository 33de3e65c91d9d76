import { closeSync, fstatSync, readSync } from 'node:fs';
import type { FileHandle } from 'node:fs/promises';
import { resolve } from 'node:path';
import { FileError } from '../errors.js';
import { fileError, onFile } from '../files.js';
import { dropFromCache, openAtOnce, refusesDirectIo, reopen } from '../platform/index.js';

/** Direct reads start at a multiple of this, in the file and in memory, and ask for one too. */
export const blockBytes = 4096;
/** The operating system reads ahead by less than this. */
const readAheadBytes = 64 * 2 ** 20;

/** A file that is read by position, and never mapped. */
export class SourceFile {
  readonly size: number;
  #descriptor: number | undefined;
  /** The program may change its folder before the file is read. */
  readonly #absolutePath: string;

  constructor(readonly path: string) {
    this.#descriptor = onFile('read', path, () => openAtOnce(path));
    this.#absolutePath = resolve(path);
    const stats = fstatSync(this.#descriptor);
    this.size = stats.size;
    if (!stats.isFile()) {
      this.close();
      throw this.error('it is not a regular file');
    }
  }

  /** Fills all of `target`, through the page cache. */
  read(target: Uint8Array, position: number): void {
    for (let done = 0; done < target.length; ) {
      const count = onFile('read', this.path, () =>
        readSync(this.#open(), target, done, target.length - done, position + done),
      );
      if (count === 0) throw this.endsEarly(position + done);
      done += count;
    }
  }

  /** With hundreds of shards, what was read ahead of their headers would add up. */
  dropHeaderFromCache(headerBytes: number): void {
    dropFromCache(this.#open(), 0, headerBytes + readAheadBytes);
  }

  reopen(isDirect: boolean): Promise<FileHandle> {
    return reopen({ descriptor: this.#open(), path: this.#absolutePath }, isDirect);
  }

  endsEarly(position: number): FileError {
    return this.error(`it ends early, at byte ${position}; it had ${this.size} when it was opened`);
  }

  error(cause: string): FileError {
    return new FileError(`${this.path}: ${cause}`);
  }

  close(): void {
    if (this.#descriptor !== undefined) closeSync(this.#descriptor);
    this.#descriptor = undefined;
  }

  #open(): number {
    if (this.#descriptor === undefined) throw this.error('it has been closed');
    return this.#descriptor;
  }
}

/** Large reads that leave nothing in the page cache. Several may be under way at once. */
export class BulkReader {
  readonly #file: SourceFile;
  #direct: Promise<FileHandle> | undefined;
  #buffered: Promise<FileHandle> | undefined;

  constructor(file: SourceFile) {
    this.#file = file;
  }

  /** Reads `size` bytes at `position`, which is aligned as `target` is. May fill `target` past them. */
  async read(target: Uint8Array, position: number, size: number): Promise<void> {
    try {
      if (!this.#buffered) {
        try {
          this.#direct ??= this.#file.reopen(true);
          return await this.#fill(await this.#direct, target, position, size);
        } catch (error) {
          if (!refusesDirectIo(error)) throw error;
        }
      }
      this.#buffered ??= this.#file.reopen(false);
      const handle = await this.#buffered;
      await this.#fill(handle, target, position, size);
      // The range starts well before, since a large page of the cache goes only if all of it is inside.
      const from = Math.max(0, position - readAheadBytes);
      dropFromCache(handle.fd, from, position + target.length - from);
    } catch (error) {
      throw fileError('read', this.#file.path, error);
    }
  }

  async close(): Promise<void> {
    const [direct, buffered] = await Promise.all(
      [this.#direct, this.#buffered].map((handle) => handle?.catch(() => undefined)),
    );
    if (buffered) dropFromCache(buffered.fd, 0, this.#file.size);
    await Promise.all([direct?.close(), buffered?.close()]);
  }

  async #fill(
    handle: FileHandle,
    target: Uint8Array,
    position: number,
    size: number,
  ): Promise<void> {
    for (let done = 0; done < size; ) {
      const { bytesRead } = await handle.read(target, done, target.length - done, position + done);
      if (bytesRead === 0) throw this.#file.endsEarly(position + done);
      done += bytesRead;
    }
  }
}
