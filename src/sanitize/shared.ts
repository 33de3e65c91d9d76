import { renameSync, writeFileSync, writeSync } from 'node:fs';
import { basename, resolve } from 'node:path';
import { isMainThread, threadId } from 'node:worker_threads';
import { addon } from '../addon.js';
import { onFile } from '../files.js';
import { requireInstance } from '../validate.js';
import { type Options, resolveOptions } from './options.js';
import { suppressionLines } from './render/sentences.js';
import { Sanitizer } from './sanitizer.js';
import { isUnderVitest } from './test-runner.js';

let shared: Sanitizer | undefined;
let noticeShown = false;
let forced = 0;

/** Saves a report where `hostfence run` collects them, as native/core/linux/reporter.cpp does. */
function saveForRun(path: string, report: object, trace: string): void {
  const content = {
    ...report,
    program: basename(process.title),
    pid: process.pid,
    trace: trace || undefined,
  };
  try {
    writeFileSync(path, JSON.stringify(content));
    renameSync(path, `${path}.json`);
  } catch (error) {
    // The run may be over, and its folder gone, while a server that it started lives on.
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error;
  }
}

function createShared({ report: reportFile, reportDir, trace }: Options): Sanitizer {
  const sanitizer = new Sanitizer({ trace });
  const { session } = sanitizer;
  const path = reportFile && resolve(reportFile);
  const pathForRun = reportDir && `${reportDir}/${Date.now()}000000-${process.pid}-node${threadId}`;
  const save = (): void => {
    const report = addon().report(session.handle);
    if (path) onFile('write', path, () => writeFileSync(path, `${report}\n`));
    if (!pathForRun) return;
    // Under `run` any finding fails the run, and one that a test has claimed must not.
    const findings = session.unclaimed.hitSince().map(({ finding }) => finding);
    saveForRun(pathForRun, { ...JSON.parse(report), findings }, addon().tracePath(session.handle));
  };
  // A server that swallows the error may run for days, or be killed. So show the finding soon, but
  // leave a test the time to claim it.
  session.onFinding = () => {
    if (isUnderVitest()) return;
    setImmediate(() => {
      session.unclaimed.show();
      if (pathForRun) save();
    });
  };
  session.onExit = () => {
    save();
    // Of a suite's many workers, each would call most suppressions unused.
    if (pathForRun || !isMainThread || isUnderVitest()) return;
    const report = JSON.parse(addon().report(session.handle));
    for (const line of suppressionLines(report)) writeSync(2, `hostfence: ${line}\n`);
  };
  save(); // A bad path should fail now, not after the run.
  return sanitizer;
}

/** The sanitizer that `SANITIZE=1` turns on, if it is on. All devices share it. */
function sharedSanitizer(): Sanitizer | undefined {
  const options = resolveOptions();
  if (options.notice !== '' && !noticeShown) writeSync(2, `hostfence: ${options.notice}\n`);
  noticeShown ||= options.notice !== '';
  if (!options.sanitize && forced === 0) return undefined;
  shared ??= createShared(options);
  return shared;
}

/** Acts as `SANITIZE=1` until the result is called. */
export function forceChecking(): () => void {
  forced += 1;
  return () => {
    forced -= 1;
  };
}

/** What a `sanitizer` option stands for: unset is as `SANITIZE` says, and `null` is none. */
export function chosenSanitizer(option: Sanitizer | null | undefined): Sanitizer | undefined {
  if (option === undefined) return sharedSanitizer();
  if (option !== null) requireInstance('sanitizer', option, Sanitizer);
  return option ?? undefined;
}
