import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chmodSync, mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { packageRoot } from '../addon.js';
import { fileError } from '../files.js';
import { Ledger } from './ledger.js';

/** Where the processes of one run leave their reports. */
export interface RunFolder {
  path: string;
  ledger: Ledger;
  watchdog: ReturnType<typeof startWatchdog>;
}

/**
 * SIGKILL cannot be caught, but it does close a pipe. A shell waits on that pipe, and runs the
 * watchdog unless it is dismissed with a second line.
 */
function startWatchdog(root: string): { watch(pid?: number): void; dismiss(): void } {
  const script = 'read -r pid && read -r _ || exec "$@" "$pid"';
  const command = [process.execPath, `${packageRoot}dist/run/watchdog.js`, root];
  const shell = spawn('/bin/sh', ['-c', script, 'sh', ...command], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  shell.stdin.on('error', () => {}); // A suite may kill every shell that it finds.
  return {
    watch: (pid) => shell.stdin.write(`${pid ?? ''}\n`),
    dismiss: () => shell.stdin.end('\n\n'),
  };
}

const remove = (root: string): void =>
  rmSync(root, { recursive: true, force: true, maxRetries: 3 });

/**
 * A process that has dropped its privileges must still be able to report, and other users must not.
 * So anyone may write into the folder, and its name is a secret that only the program's environment has.
 */
function createIn(parent: string): { root: string; path: string; ledger: Ledger } {
  const root = mkdtempSync(resolve(parent, 'hostfence-'));
  try {
    const path = join(root, randomUUID());
    mkdirSync(path);
    chmodSync(root, 0o711);
    chmodSync(path, 0o733);
    return { root, path, ledger: new Ledger(path) };
  } catch (error) {
    remove(root);
    throw error;
  }
}

function createWhereThereIsRoom(): ReturnType<typeof createIn> {
  let firstError: unknown;
  for (const parent of [tmpdir(), '/dev/shm', '/var/tmp']) {
    try {
      return createIn(parent);
    } catch (error) {
      firstError ??= error;
      // Any other fault of the temporary folder is a mistake in TMPDIR, which the user should hear of.
      if (!/^(ENOSPC|EDQUOT)$/.test((firstError as NodeJS.ErrnoException).code ?? '')) break;
    }
  }
  throw fileError('write', tmpdir(), firstError);
}

/** Removes the folder afterwards, even if this process is killed. */
export async function inRunFolder<T>(use: (folder: RunFolder) => Promise<T>): Promise<T> {
  const { root, path, ledger } = createWhereThereIsRoom();
  const watchdog = startWatchdog(root);
  try {
    return await use({ path, ledger, watchdog });
  } finally {
    ledger.close();
    remove(root);
    watchdog.dismiss();
  }
}
