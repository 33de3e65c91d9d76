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
