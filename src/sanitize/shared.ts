import { writeFileSync, writeSync } from 'node:fs';
import { resolve } from 'node:path';
import { addon } from '../addon.js';
import { onFile } from '../files.js';
import { requireInstance } from '../validate.js';
import { resolveOptions } from './options.js';
import { Sanitizer } from './sanitizer.js';

let shared: Sanitizer | undefined;
let noticeShown = false;

function createShared(reportPath: string): Sanitizer {
  const sanitizer = new Sanitizer();
  const { session } = sanitizer;
  // A server that swallows the error may run for days, or be killed. So show the finding soon, but
  // leave a test the time to claim it.
  session.onFinding = () => setImmediate(() => session.unclaimed.show());
  if (reportPath !== '') {
    const path = resolve(reportPath);
    session.onExit = () =>
      onFile('write', path, () => writeFileSync(path, `${addon().report(session.handle)}\n`));
    session.onExit(); // A bad path should fail now, not after the run.
  }
  return sanitizer;
}

/** The sanitizer that `SANITIZE=1` turns on, if it is on. All devices share it. */
function sharedSanitizer(): Sanitizer | undefined {
  const { sanitize, notice, report } = resolveOptions();
  if (notice !== '' && !noticeShown) writeSync(2, `hostfence: ${notice}\n`);
  noticeShown ||= notice !== '';
  if (!sanitize) return undefined;
  shared ??= createShared(report);
  return shared;
}

/** What a `sanitizer` option stands for: unset is as `SANITIZE` says, and `null` is none. */
export function chosenSanitizer(option: Sanitizer | null | undefined): Sanitizer | undefined {
  if (option === undefined) return sharedSanitizer();
  if (option !== null) requireInstance('sanitizer', option, Sanitizer);
  return option ?? undefined;
}
