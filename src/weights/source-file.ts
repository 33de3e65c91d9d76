import { closeSync, constants, fstatSync, openSync, readSync } from 'node:fs';
import { FileError } from '../errors.js';
import { onFile } from '../files.js';

/** A file that is read by position, and never mapped. */
export class SourceFile {
  readonly size: number;
  readonly #descriptor: number;

  constructor(readonly path: string) {
    // Without O_NONBLOCK, opening a named pipe would hang before it could be refused.
    const flags = constants.O_RDONLY | constants.O_NONBLOCK;
    this.#descriptor = onFile('read', path, () => openSync(path, flags));
    const stats = fstatSync(this.#descriptor);
    this.size = stats.size;
    if (!stats.isFile()) {
      this.close();
      throw this.error('it is not a regular file');
    }
  }

  /** Fills all of `target`. */
  read(target: Uint8Array, position: number): void {
    for (let done = 0; done < target.length; ) {
      const count = onFile('read', this.path, () =>
        readSync(this.#descriptor, target, done, target.length - done, position + done),
      );
      if (count === 0) throw this.error(`it ends early, at byte ${position + done}`);
      done += count;
    }
  }

  error(cause: string): FileError {
    return new FileError(`${this.path}: ${cause}`);
  }

  close(): void {
    closeSync(this.#descriptor);
  }
}
