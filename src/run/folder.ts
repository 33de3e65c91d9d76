import { randomUUID } from 'node:crypto';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { packageRoot } from '../addon.js';
import { fileError } from '../files.js';
import { letOthers, spareTemporaryFolders, startWatchdog } from '../platform/index.js';
import { Ledger } from './ledger.js';

/** Where the processes of one run leave their reports. */
export interface RunFolder {
  path: string;
  ledger: Ledger;
  watchdog: ReturnType<typeof startWatchdog>;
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
    letOthers('pass', root);
    letOthers('add', path);
    return { root, path, ledger: new Ledger(path) };
  } catch (error) {
    remove(root);
    throw error;
  }
}

function createWhereThereIsRoom(): ReturnType<typeof createIn> {
  let firstError: unknown;
  for (const parent of [tmpdir(), ...spareTemporaryFolders]) {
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
  const watchdog = startWatchdog([process.execPath, `${packageRoot}dist/run/watchdog.js`, root]);
  try {
    return await use({ path, ledger, watchdog });
  } finally {
    ledger.close();
    remove(root);
    watchdog.dismiss();
  }
}
