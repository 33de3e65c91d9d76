// Vitest ignores the exit codes of its workers, so there a finding has to fail a test. This needs no
// setup, and does not import vitest.

import { claimAll, giveUpAll, lookEverywhere } from './claims.js';
import { RaceError } from './race-error.js';
import { type Finding, formatFinding } from './report.js';

/** The part of vitest's test context that is used here. */
export interface TestContext {
  task: { result?: { errors?: readonly { message?: string }[] } };
  onTestFinished(handler: () => void): void;
}

interface WorkerState {
  current?: { type: string; context?: TestContext };
}

const workerState = (): WorkerState | undefined =>
  (globalThis as { __vitest_worker__?: WorkerState }).__vitest_worker__;

/** The tests whose end will be checked. */
const watched = new WeakSet<TestContext>();
// The real function is taken now, because a test may put fake timers in its place.
const soon = setImmediate;

export const isUnderVitest = (): boolean => workerState() !== undefined;

/** Claims all unclaimed findings, and throws those that have not failed the test already. */
export function throwUnclaimed(
  when: string,
  context?: TestContext,
  take: () => Finding[] = claimAll,
): void {
  lookEverywhere(when);
  const known = context?.task.result?.errors?.map(({ message = '' }) => message) ?? [];
  const isNew = (text: string): boolean =>
    !known.some((message) => message.includes(text.trimEnd()));
  const findings = take().filter((finding) => isNew(formatFinding(finding)));
  if (!findings[0]) return;
  const advice = 'If this race is expected, assert it with toRace, or call claimFindings.';
  throw new RaceError(findings[0], [...findings.map(formatFinding), advice].join('\n'));
}

export function watchTest(context: TestContext): void {
  if (watched.has(context)) return;
  context.onTestFinished(() => {
    // A retry has the same context, and needs a handler of its own.
    try {
      throwUnclaimed('the end of the test', context);
    } finally {
      watched.delete(context);
    }
  });
  watched.add(context);
}

/** Every checked call runs this, so that the test that made it is checked at its end. */
export function watchCurrentTest(): void {
  const current = workerState()?.current;
  if (current?.type !== 'test' || !current.context) return;
  try {
    watchTest(current.context);
  } catch {
    // The test is already running its last handlers, which cannot add another.
  }
}

/** Call at a finding. Outside a test it becomes an unhandled error, which fails the run. */
export function watchForClaim(): void {
  if (!isUnderVitest()) return;
  const isWatched = (): boolean => watched.has(workerState()?.current?.context as TestContext);
  if (isWatched()) return;
  soon(() => {
    // Vitest may have stopped listening to a worker thread by now, so the exit code must not rest on this.
    if (!isWatched()) throwUnclaimed('the next turn of the event loop', undefined, giveUpAll);
  });
}
