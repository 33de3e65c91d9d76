import { chmodSync, constants, openSync, rmSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { native } from './native.js';

/** A run turns to these folders when the temporary folder is full. */
export const spareTemporaryFolders = ['/dev/shm', '/var/tmp'];

export const usersCacheFolder = (): string =>
  process.env.XDG_CACHE_HOME || join(homedir(), '.cache');

/** Opens a file for reading. Without O_NONBLOCK, a named pipe would hang before it could be refused. */
export const openAtOnce = (path: string): number =>
  openSync(path, constants.O_RDONLY | constants.O_NONBLOCK);

export interface OpenFile {
  descriptor: number;
  path: string;
}

/** Opens the same file again, even if its name has since gone or become another's. */
export const reopen = ({ descriptor }: OpenFile, isDirect: boolean): Promise<FileHandle> =>
  open(`/proc/self/fd/${descriptor}`, constants.O_RDONLY | (isDirect ? constants.O_DIRECT : 0));

/** Some file systems have no direct I/O, and some GPU drivers' pinned memory cannot take it. */
export const refusesDirectIo = (error: unknown): boolean =>
  ['EINVAL', 'EFAULT'].includes((error as NodeJS.ErrnoException).code ?? '');

/** Lets other users pass through a folder, add to a folder, or write a file. None lets them list a folder. */
export function letOthers(right: 'pass' | 'add' | 'write', path: string): void {
  chmodSync(path, { pass: 0o711, add: 0o733, write: 0o666 }[right]);
}

export const dropFromCache = (descriptor: number, position: number, size: number): void =>
  native().dropCache(descriptor, position, size);

/** Removes a folder whose files may still be open, and must stay readable. */
export const removeOpenFolder = (folder: string): void => rmSync(folder, { recursive: true });
