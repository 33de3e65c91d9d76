import { constants, fstatSync, openSync, rmSync } from 'node:fs';
import { type FileHandle, open } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { FileError } from '../../errors.js';
import type { OpenFile } from '../linux/files.js';
import { native } from './native.js';

/** This is libuv's UV_FS_O_DIRECT, for which Node has no constant. It becomes FILE_FLAG_NO_BUFFERING. */
const unbuffered = 0x02000000;
/** No disk's sectors are larger than this. */
const sectorBytes = 4096;

export const spareTemporaryFolders: string[] = [];

export const usersCacheFolder = (): string =>
  process.env.LOCALAPPDATA || join(homedir(), 'AppData', 'Local');

export const openAtOnce = (path: string): number => openSync(path, constants.O_RDONLY);

/** Whether Windows refuses a misaligned read depends on the disk, and Wine never does. So this always does. */
function refusingMisaligned(handle: FileHandle): FileHandle {
  const read = handle.read.bind(handle);
  return Object.assign(handle, {
    async read(target: Uint8Array, offset: number, size: number, position: number) {
      const numbers = [native().addressOf(target) + offset, size, position];
      if (numbers.every((number) => number % sectorBytes === 0))
        return read(target, offset, size, position);
      throw Object.assign(new Error('an unbuffered read is not aligned'), { code: 'EINVAL' });
    },
  });
}

/** Node can open a file again only by its name, which may since have become another's. */
export async function reopen(
  { descriptor, path }: OpenFile,
  isDirect: boolean,
): Promise<FileHandle> {
  const before = fstatSync(descriptor, { bigint: true });
  const handle = await open(path, constants.O_RDONLY | (isDirect ? unbuffered : 0));
  const now = fstatSync(handle.fd, { bigint: true });
  if (now.dev === before.dev && now.ino === before.ino)
    return isDirect ? refusingMisaligned(handle) : handle;
  await handle.close();
  throw new FileError(`${path}: it has been replaced since it was opened`);
}

/** Some file systems have no unbuffered reads, and some drivers' pinned memory cannot take them. */
export const refusesDirectIo = (error: unknown): boolean =>
  ['EINVAL', 'EFAULT', 'EACCES', 'ENOTSUP'].includes((error as NodeJS.ErrnoException).code ?? '');

/** Windows has no such call. It counts cached pages as available, and charges them to no commit. */
export function dropFromCache(): void {}

/** A run's processes all belong to its user, whose temporary folder is private already. */
export function letOthers(): void {}

export function removeOpenFolder(folder: string): void {
  process.once('exit', () => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
}
