import { randomInt } from 'node:crypto';
import { type Device, openDevice, Sanitizer, type Timing } from '../index.js';
import { withDeadline } from '../promises.js';
import { mustBe, requireCount, requireOptions } from '../validate.js';
import { type Failure, failureOf } from './failure.js';

export interface RunOptions {
  /** How far a number may be off, relative to the right one if that is above 1. By default, not at all. */
  tolerance?: number;
  /** @defaultValue 100 */
  runs?: number;
  /** By default a new one, which a failure prints. */
  seed?: number;
  /** How long one run may take. @defaultValue 60 */
  timeoutSeconds?: number;
}

/** @internal Checks the options that both fuzzers take, and that any other is one of `ownKeys`. */
export function runSettings<Options extends RunOptions>(
  options: Options,
  ownKeys: readonly (keyof Options & string)[],
  leastRuns: number,
): { tolerance: number | undefined; runs: number; seed: number; timeoutSeconds: number } {
  requireOptions(options, [...ownKeys, 'tolerance', 'runs', 'seed', 'timeoutSeconds']);
  const { tolerance, runs = 100, seed = randomInt(2 ** 31), timeoutSeconds = 60 } = options;
  if (tolerance !== undefined && !(Number.isFinite(tolerance) && tolerance >= 0))
    throw mustBe('tolerance', 'a finite number of at least 0', tolerance);
  requireCount('seed', seed);
  requireCount('runs', runs, leastRuns);
  requireCount('timeoutSeconds', timeoutSeconds, 1);
  return { tolerance, runs, seed, timeoutSeconds };
}

/** @internal A deadline turns a hang into a failure that has a case. */
export function inTime<T>(work: Promise<T> | T, seconds: number): Promise<T> {
  return withDeadline(work, seconds * 1000, () => new Error(`not done after ${seconds} s`));
}

/** @internal Runs a user's code once, on a new checked device. `run` says which results are wrong. */
export async function attempt(
  timing: Timing,
  run: (device: Device, sanitizer: Sanitizer) => Promise<string[]>,
): Promise<Failure | undefined> {
  const sanitizer = new Sanitizer({ keepGoing: true });
  const device = openDevice('virtual', { sanitizer, timing });
  const errors: unknown[] = [];
  let wrongResults: string[] = [];
  try {
    wrongResults = await run(device, sanitizer);
  } catch (error) {
    errors.push(error);
  }
  await device.dispose().catch((error) => errors.push(error));
  return failureOf({ findings: sanitizer.claimFindings(), errors, wrongResults });
}
