import { createReadStream } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { getSystemErrorMap } from 'node:util';
import { FileError } from './errors.js';

type Verb = 'read' | 'write' | 'run';

/** Turns a system error into one that names the file and the cause. Any other error stays as it is. */
export function fileError(verb: Verb, path: string, error: unknown): unknown {
  const { errno, message } = error as NodeJS.ErrnoException;
  if (errno === undefined) return error;
  const cause = getSystemErrorMap().get(errno)?.[1] ?? message;
  return new FileError(`cannot ${verb} ${path}: ${cause}`, { cause: error });
}

export function onFile<T>(verb: Verb, path: string, operation: () => T): T {
  try {
    return operation();
  } catch (error) {
    throw fileError(verb, path, error);
  }
}

const mostTextBytes = 2 ** 20;

/** Reads UTF-8 text. A byte-order mark and CRLF line ends make no difference to the result. */
export async function readText(path: string): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: mostTextBytes })).catch((error) => {
    throw fileError('read', path, error);
  });
  if (bytes.length > mostTextBytes) throw new FileError(`${path}: it is over the limit of 1 MiB`);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch {
    throw new FileError(`${path}: it is not UTF-8 text`);
  }
}
