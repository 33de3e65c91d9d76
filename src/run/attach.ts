import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { builtFile, notBuilt, type OptionOverrides } from '../addon.js';
import { UsageError } from '../errors.js';
import { fileError, onFile } from '../files.js';
import { type ProcessReport, readProcessReports } from './reports.js';

export interface Outcome {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** One for each process that used ggml. */
  reports: ProcessReport[];
}

const libraryName = 'libhostfence_preload.so';
/** The loader splits LD_PRELOAD at these, and has no quoting. */
const preloadSeparators = /[\s:]/;

function preloadPath(folder: string): string {
  const library = builtFile(libraryName);
  if (!existsSync(library)) throw notBuilt(`${libraryName} is missing`);
  if (!preloadSeparators.test(library)) return library;
  const link = join(folder, libraryName);
  if (preloadSeparators.test(link)) {
    throw new UsageError('set TMPDIR to a path with no space or colon, which LD_PRELOAD can take');
  }
  symlinkSync(library, link);
  return link;
}

function environmentFor(settings: OptionOverrides, folder: string): NodeJS.ProcessEnv {
  const { env } = process;
  const joined = (...parts: (string | undefined)[]): string => parts.filter(Boolean).join(':');
  // Processes report into the folder, and only their merged report goes to the user's file.
  const pairs = Object.entries({ ...settings, report: '', report_dir: folder })
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) =>
      String(value).includes('"') ? `${key}='${value}'` : `${key}="${value}"`,
    );
  return {
    ...env,
    LD_PRELOAD: joined(env.LD_PRELOAD, preloadPath(folder)),
    HOSTFENCE_OPTIONS: joined(env.HOSTFENCE_OPTIONS, ...pairs),
    // AddressSanitizer otherwise refuses to start behind a preloaded library.
    ASAN_OPTIONS: joined('verify_asan_link_order=0', env.ASAN_OPTIONS),
  };
}

/** Whether a key such as Ctrl-C reaches the program from the terminal as well. */
function inForeground(): boolean {
  const fields = readFileSync('/proc/self/stat', 'utf8').replace(/.*\) /s, '').split(' ');
  const [group, terminalsGroup] = [fields[2], fields[5]];
  return group === terminalsGroup;
}

/** Returns the function that stops it. */
function forwardSignals(child: ChildProcess): () => void {
  const signals = ['SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGHUP'] as const;
  const forward = (signal: NodeJS.Signals): void => {
    // Servers take a second Ctrl-C as an order to quit at once.
    const cameFromKeyboard = (signal === 'SIGINT' || signal === 'SIGQUIT') && inForeground();
    if (!cameFromKeyboard) child.kill(signal);
  };
  for (const signal of signals) process.on(signal, forward);
  return () => {
    for (const signal of signals) process.off(signal, forward);
  };
}

/** Runs a program, and all that it starts, with hostfence preloaded. */
export async function runAttached(
  program: string,
  args: string[],
  settings: OptionOverrides,
): Promise<Outcome> {
  if (program === '') throw new UsageError("the program's name is empty");
  const folder = onFile('write', tmpdir(), () => mkdtempSync(resolve(tmpdir(), 'hostfence-')));
  let stopForwarding = (): void => {};
  try {
    const child = spawn(program, args, { stdio: 'inherit', env: environmentFor(settings, folder) });
    stopForwarding = forwardSignals(child);
    const [code, signal] = await once(child, 'exit');
    return { code, signal, reports: readProcessReports(folder) };
  } catch (error) {
    throw fileError('run', program, error);
  } finally {
    stopForwarding();
    rmSync(folder, { recursive: true, force: true });
  }
}
