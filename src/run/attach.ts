import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { type OptionOverrides, packageRoot } from '../addon.js';
import { UsageError } from '../errors.js';
import { fileError, onFile } from '../files.js';
import { Descendants, inForeground } from './descendants.js';
import {
  attachingVariables,
  builtLibrary,
  joined,
  libraryName,
  preloadSeparators,
} from './environment.js';
import { type ProcessReport, readProcessReports } from './reports.js';

export interface Outcome {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** One for each process that used ggml or hostfence. */
  reports: ProcessReport[];
  /** Those of processes that the program left running. */
  unfinished: ProcessReport[];
}

/** A harness may signal its server and leave at once. */
const shutdownMs = 2000;

function preloadPath(folder: string): string {
  const library = builtLibrary();
  if (!preloadSeparators.test(library)) return library;
  const link = join(folder, libraryName);
  if (preloadSeparators.test(link)) {
    throw new UsageError('set TMPDIR to a path with no space or colon, which LD_PRELOAD can take');
  }
  symlinkSync(library, link);
  return link;
}

function environmentFor(settings: OptionOverrides, folder: string): NodeJS.ProcessEnv {
  return {
    ...process.env,
    // Processes report into the folder, and only their merged report goes to the user's file.
    ...attachingVariables(preloadPath(folder), { ...settings, report: '', report_dir: folder }),
    // AddressSanitizer otherwise refuses to start behind a preloaded library.
    ASAN_OPTIONS: joined('verify_asan_link_order=0', process.env.ASAN_OPTIONS),
  };
}

/** Passes signals on to the program, and returns the function that stops that. */
function forwardSignals(child: ChildProcess, onSignal: () => void): () => void {
  const signals = ['SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGHUP'] as const;
  const forward = (signal: NodeJS.Signals): void => {
    onSignal();
    // Servers take a second Ctrl-C as an order to quit at once.
    const cameFromKeyboard = (signal === 'SIGINT' || signal === 'SIGQUIT') && inForeground();
    if (!cameFromKeyboard) child.kill(signal);
  };
  for (const signal of signals) process.on(signal, forward);
  return () => {
    for (const signal of signals) process.off(signal, forward);
  };
}

/**
 * SIGKILL cannot be caught, but it does close a pipe. A shell waits on that pipe, and runs the
 * watchdog unless it is dismissed with a second line.
 */
function startWatchdog(folder: string): { watch(pid?: number): void; dismiss(): void } {
  const script = 'read -r pid && read -r _ || exec "$@" "$pid"';
  const command = [process.execPath, `${packageRoot}dist/run/watchdog.js`, folder];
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

async function supervise(child: ChildProcess, folder: string): Promise<Outcome> {
  const descendants = new Descendants(folder, child.pid);
  let interrupted = false;
  const stopForwarding = forwardSignals(child, () => {
    interrupted = true;
    descendants.find(); // While they still have their parents.
  });
  try {
    const [code, signal] = await once(child, 'exit');
    if (interrupted) await descendants.end();
    const others = readProcessReports(folder).flatMap(({ pid }) => (pid === child.pid ? [] : pid));
    const running = await descendants.outlasting(others, shutdownMs);
    const reports = readProcessReports(folder);
    return {
      code,
      signal,
      reports,
      unfinished: reports.filter(({ pid }) => running.includes(pid)),
    };
  } finally {
    stopForwarding();
  }
}

/** Where the processes of one run leave their reports. */
export interface RunFolder {
  path: string;
  watchdog: ReturnType<typeof startWatchdog>;
}

/** Removes the folder afterwards, even if this process is killed. */
export async function inRunFolder<T>(use: (folder: RunFolder) => Promise<T>): Promise<T> {
  const path = onFile('write', tmpdir(), () => mkdtempSync(resolve(tmpdir(), 'hostfence-')));
  const watchdog = startWatchdog(path);
  try {
    return await use({ path, watchdog });
  } finally {
    rmSync(path, { recursive: true, force: true, maxRetries: 3 });
    watchdog.dismiss();
  }
}

/** Runs a program, and all that it starts, with hostfence preloaded. */
export async function runAttached(
  { path, watchdog }: RunFolder,
  [program = '', ...args]: string[],
  { settings, stdoutIsOurs }: { settings: OptionOverrides; stdoutIsOurs: boolean },
): Promise<Outcome> {
  if (program === '') throw new UsageError("the program's name is empty");
  try {
    const stdio = [0, stdoutIsOurs ? 2 : 1, 2];
    const child = spawn(program, args, { stdio, env: environmentFor(settings, path) });
    watchdog.watch(child.pid);
    return await supervise(child, path);
  } catch (error) {
    throw fileError('run', program, error);
  }
}
