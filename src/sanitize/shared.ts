import { appendFileSync, writeSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';
import { addon } from '../addon.js';
import { onFile } from '../files.js';
import { requireInstance } from '../validate.js';
import { type Options, resolveOptions } from './options.js';
import { suppressionLines } from './report.js';
import { Sanitizer } from './sanitizer.js';
import { isUnderVitest } from './test-runner.js';

let shared: Sanitizer | undefined;
let noticeShown = false;
let forced = 0;

function createShared({ report: reportFile, reportDir, trace }: Options): Sanitizer {
  // The addon would refuse a bad path too, but not with a FileError.
  if (reportFile) onFile('write', reportFile, () => appendFileSync(reportFile, ''));
  const sanitizer = new Sanitizer({ trace }, true);
  const { session } = sanitizer;
  // A server that swallows the error may run for days. So show the finding soon, but leave a test the
  // time to claim it.
  session.onFinding = () => {
    if (!isUnderVitest()) setImmediate(() => addon().showUnclaimed(session.handle));
  };
  session.onExit = () => {
    // Each of a suite's many workers would call most suppressions unused.
    if (reportDir || !isMainThread || isUnderVitest()) return;
    const report = JSON.parse(addon().report(session.handle));
    for (const line of suppressionLines(report)) writeSync(2, `hostfence: ${line}\n`);
  };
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
