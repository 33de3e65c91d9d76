import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { OptionOverrides } from '../addon.js';
import { UsageError } from '../errors.js';
import { fileError } from '../files.js';
import { Descendants, forwardSignals, preloadPath, type RuntimeChoice } from '../platform/index.js';
import { attachingVariables, joined } from './environment.js';
import type { RunFolder } from './folder.js';
import type { Unsaved } from './ledger.js';
import { type ProcessReport, readProcessReports } from './reports.js';

export interface Outcome {
  code: number | null;
  signal: NodeJS.Signals | null;
  /** This process was given a signal, and has passed it on. */
  wasInterrupted: boolean;
  /** Each process that used ggml, a GPU runtime or hostfence has one report. */
  reports: ProcessReport[];
  /** The reports of processes that the program left running. */
  unfinished: ProcessReport[];
  unsaved: Unsaved;
}

/** A harness may signal its server and leave at once. */
const shutdownMs = 2000;

interface Attaching {
  settings: OptionOverrides;
  runtimes: RuntimeChoice;
  spawning: Pick<SpawnOptions, 'stdio' | 'cwd' | 'timeout' | 'killSignal'>;
}

function environmentFor({ settings, runtimes }: Attaching, folder: string): NodeJS.ProcessEnv {
  return {
    ...process.env,
    // Processes report into the folder, and only their merged report goes to the user's file.
    ...attachingVariables(
      preloadPath(folder),
      { ...settings, report: '', report_dir: folder },
      runtimes,
    ),
    // AddressSanitizer otherwise refuses to start behind a preloaded library.
    ASAN_OPTIONS: joined('verify_asan_link_order=0', process.env.ASAN_OPTIONS),
  };
}

async function supervise(
  child: ChildProcess,
  { path: folder, ledger }: RunFolder,
): Promise<Outcome> {
  const descendants = new Descendants(folder, child.pid);
  let interrupted = false;
  const stopForwarding = forwardSignals(child, () => {
    interrupted = true;
    descendants.find(); // They are found while they still have their parents.
  });
  try {
    const [code, signal] = await once(child, 'exit');
    if (interrupted) await descendants.end();
    const others = readProcessReports(folder).flatMap(({ pid }) => (pid === child.pid ? [] : pid));
    const running = await descendants.outlasting(others, shutdownMs);
    // A process that still runs saves its report before it lowers the count, so the count comes first.
    const unsaved = ledger.read();
    const reports = readProcessReports(folder);
    return {
      code,
      signal,
      wasInterrupted: interrupted,
      reports,
      unfinished: reports.filter(({ pid }) => running.includes(pid)),
      unsaved,
    };
  } finally {
    stopForwarding();
    await descendants.release();
  }
}

/** Runs a program, and all that it starts, with hostfence preloaded. */
export async function runAttached(
  folder: RunFolder,
  [program = '', ...args]: string[],
  attaching: Attaching,
): Promise<Outcome> {
  if (program === '') throw new UsageError("the program's name is empty");
  try {
    const env = environmentFor(attaching, folder.path);
    const child = spawn(program, args, { ...attaching.spawning, env });
    folder.watchdog.watch(child.pid);
    return await supervise(child, folder);
  } catch (error) {
    throw fileError('run', program, error);
  }
}
