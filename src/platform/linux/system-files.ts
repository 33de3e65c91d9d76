import { closeSync, readSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { namesIn, orNull } from '../looking.js';
import { openAtOnce } from './files.js';

const longestFile = 2 ** 20;
let scratch: Buffer | undefined;

/** Gives null unless `text` is a whole number that JavaScript holds exactly. */
export function numberIn(text: string | null | undefined, unit = 1): number | null {
  const value = /^\d+$/.test(text ?? '') ? Number(text) * unit : Number.NaN;
  return Number.isSafeInteger(value) ? value : null;
}

/** `sys/` and `proc/` under some folder. What cannot be read is null, and never zero. */
export class SystemFiles {
  constructor(readonly root = '/') {}

  text(path: string): string | null {
    return orNull(() => {
      const file = openAtOnce(join(this.root, path)); // A copied tree may have a pipe in it.
      try {
        scratch ??= Buffer.allocUnsafe(longestFile);
        let length = 0;
        for (let count = 1; count > 0 && length < longestFile; length += count) {
          count = readSync(file, scratch, length, longestFile - length, null);
        }
        return scratch.toString('utf8', 0, length).trim();
      } finally {
        closeSync(file);
      }
    });
  }

  number(path: string): number | null {
    return numberIn(this.text(path));
  }

  /** A file of lines such as `name value`, `name: value kB` or `NAME=value`. */
  fields(path: string): Map<string, string> {
    const pairs = (this.text(path) ?? '').matchAll(/^[ \t]*([\w()]+)[:= \t]+(\S+)/gm);
    return new Map(Array.from(pairs, ([, name = '', value = '']) => [name, value]));
  }

  names(folder: string): string[] | null {
    return namesIn(join(this.root, folder));
  }

  /** Gives the path that the links in `path` lead to. */
  resolve(path: string): string | null {
    return orNull(() => realpathSync(join(this.root, path)));
  }
}
