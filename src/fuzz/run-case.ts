import { Sanitizer } from '../index.js';
import { requireCount, requireObject, requireSome } from '../validate.js';
import { inTime } from './attempt.js';
import type { Audit } from './audited-scheduler.js';
import type { FuzzCase } from './case.js';
import { openDevices } from './devices.js';
import { FuzzError, failureOf, type Symptoms } from './failure.js';
import { Workload } from './workload.js';

/** A case takes milliseconds. */
const mostSeconds = 60;

export interface Counts {
  computes: number;
  /** Downloads that were compared with the sequential evaluation. */
  comparisons: number;
  /** Chunks whose graph was rightly refused. */
  refusals: number;
}

/** @internal Runs a case under a sanitizer of its own, whatever `SANITIZE` says. */
export async function runCase(fuzzCase: FuzzCase): Promise<Symptoms & Counts> {
  const sanitizer = new Sanitizer({ keepGoing: true });
  const devices = openDevices(fuzzCase, sanitizer);
  const audit: Audit = { wrongResults: [], brokenRules: [], comparisons: 0 };
  const errors: unknown[] = [];
  const attempt = (work: Promise<void>) =>
    inTime(work, mostSeconds).catch((error) => errors.push(error));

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
  for (const key of ['devices', 'weights', 'graphs', 'prompts', 'habits'] as const)
    requireSome(`a case's ${key}`, fuzzCase[key]);
  for (const length of fuzzCase.prompts) requireCount("a prompt's length", length, 1);
  const failure = failureOf(await runCase(fuzzCase));
  if (failure) throw new FuzzError(failure.message, failure);
}
