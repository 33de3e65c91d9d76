import { Sanitizer, UsageError } from '../index.js';
import { requireCount, requireObject, show } from '../validate.js';
import type { Audit } from './audited-scheduler.js';
import type { FuzzCase } from './case.js';
import { withDeadline } from './deadline.js';
import { openDevices } from './devices.js';
import { FuzzError, failureOf, type Symptoms } from './failure.js';
import { Workload } from './workload.js';

/** A case takes milliseconds. */
const mostSeconds = 60;

/** @internal */
export interface Outcome extends Symptoms {
  computes: number;
  /** Chunks whose graph was rightly refused. */
  refusals: number;
  comparisons: number;
}

/** @internal Runs a case under a sanitizer of its own, whatever `SANITIZE` says. */
export async function runCase(fuzzCase: FuzzCase): Promise<Outcome> {
  const sanitizer = new Sanitizer({ keepGoing: true });
  const devices = openDevices(fuzzCase, sanitizer);
  const audit: Audit = { wrongResults: [], brokenRules: [], comparisons: 0 };
  const errors: unknown[] = [];
  const attempt = (work: Promise<void>) =>
    withDeadline(work, mostSeconds).catch((error) => errors.push(error));

  const workload = new Workload(fuzzCase, devices, audit);
  await attempt(workload.run());
  // One at a time: the first must not free what the others' streams still use.
  for (const device of devices) await attempt(device.dispose());
  const { computes, refusals } = workload;
  return { ...audit, findings: sanitizer.claimFindings(), errors, computes, refusals };
}

/** Rejects with `FuzzError` unless the case has no finding and equals a sequential evaluation. */
export async function assertCase(fuzzCase: FuzzCase): Promise<void> {
  requireObject('a case', fuzzCase);
  for (const key of ['devices', 'weights', 'graphs', 'prompts', 'habits'] as const) {
    if (!Array.isArray(fuzzCase[key]) || fuzzCase[key].length === 0) {
      throw new UsageError(
        `a case's ${key} must be a list of at least one, not ${show(fuzzCase[key])}`,
      );
    }
  }
  for (const length of fuzzCase.prompts) requireCount("a prompt's length", length, 1);
  const failure = failureOf(await runCase(fuzzCase));
  if (failure) throw new FuzzError(failure.message, failure);
}
