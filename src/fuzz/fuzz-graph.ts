import { randomInt } from 'node:crypto';
import fc from 'fast-check';
import { type Device, openDevice, Sanitizer, type Timing, UsageError } from '../index.js';
import { counted } from '../text.js';
import { requireCount, requireFunction, requireOptions, show } from '../validate.js';
import { chunkings, timings } from './arbitraries.js';
import type { Chunk } from './chunks.js';
import { withDeadline } from './deadline.js';
import { type Failure, FuzzError, failureOf } from './failure.js';

export interface Trial {
  /** A new virtual device, with checking on. It is disposed afterwards. */
  readonly device: Device;
  /** They cover all items, in order. */
  readonly chunks: readonly Chunk[];
  /** The length of the longest. */
  readonly chunkSize: number;
}

export interface FuzzGraphOptions {
  /** How many items there are to cut into chunks. */
  length: number;
  /** The right result. By default, what the code gives for all items in one chunk. */
  expected?(chunks: readonly Chunk[]): ArrayLike<number>;
  /** @defaultValue 100 */
  runs?: number;
  /** By default a new one, which a failure prints. */
  seed?: number;
  /** How long one run may take. @defaultValue 60 */
  timeoutSeconds?: number;
}

type Code = (trial: Trial) => Promise<ArrayLike<number>>;

function numbersOf(what: string, values: ArrayLike<number>): number[] {
  const numbers = typeof values?.length === 'number' ? Array.from(values) : [];
  if (numbers.length > 0 && numbers.every((value) => typeof value === 'number')) return numbers;
  throw new UsageError(`${what} must give the numbers to compare, not ${show(values)}`);
}

function differences(values: number[], expected: number[]): string[] {
  if (values.length !== expected.length) {
    return [`it has ${counted(values.length, 'number')}, not ${expected.length}`];
  }
  const at = values.findIndex((value, i) => !Object.is(value, expected[i]));
  return at < 0 ? [] : [`number ${at} is ${show(values[at])}, not ${show(expected[at])}`];
}

/** Runs the code once. `judge` is given its numbers, and says which are wrong. */
async function attempt(
  code: Code,
  [chunks, timing]: readonly [readonly Chunk[], Timing],
  seconds: number,
  judge: (values: number[]) => string[],
): Promise<Failure | undefined> {
  const sanitizer = new Sanitizer({ keepGoing: true });
  const device = openDevice('virtual', { sanitizer, timing });
  const chunkSize = Math.max(...chunks.map(({ length }) => length));
  const errors: unknown[] = [];
  let wrongResults: string[] = [];
  try {
    const values = numbersOf(
      'the code',
      await withDeadline(code({ device, chunks, chunkSize }), seconds),
    );
    if (sanitizer.report().stats.submits === 0) {
      throw new UsageError('the code gave its device no work, so nothing was checked');
    }
    wrongResults = judge(values);
  } catch (error) {
    errors.push(error);
  }
  await device.dispose().catch((error) => errors.push(error));
  return failureOf({ findings: sanitizer.claimFindings(), errors, wrongResults });
}

/**
 * Runs your code over many chunkings and timings. Each run must have no finding, and give exactly
 * the expected numbers. Otherwise this rejects with a `FuzzError` for the simplest run that fails.
 */
export async function fuzzGraph(
  options: FuzzGraphOptions,
  code: Code,
): Promise<{ runs: number; seed: number }> {
  requireOptions('the options', options, ['length', 'expected', 'runs', 'seed', 'timeoutSeconds']);
  const { length, expected, runs = 100, seed = randomInt(2 ** 31), timeoutSeconds = 60 } = options;
  requireFunction('the code', code);
  if (expected !== undefined) requireFunction('expected', expected);
  requireCount('timeoutSeconds', timeoutSeconds, 1);

  let ofOneChunk: number[] | undefined;
  let failure: Failure | undefined;
  const whole: [Chunk[], Timing] = [[{ start: 0, length }], 'late'];
  const property = fc.asyncProperty(chunkings(length), timings(), async (chunks, timing) => {
    const found = await attempt(code, [chunks, timing], timeoutSeconds, (values) => {
      ofOneChunk ??= values;
      return differences(values, expected ? numbersOf('expected', expected(chunks)) : ofOneChunk);
    });
    failure = found ?? failure;
    return !found;
  });
  const { counterexample } = await fc.check(property, {
    seed: requireCount('seed', seed),
    // With one run, the reference would be compared with itself.
    numRuns: requireCount('runs', runs, 2),
    examples: [whole],
  });
  if (!counterexample || !failure) return { runs, seed };
  const [chunks, timing] = counterexample;
  const cuts = `${counted(chunks.length, 'chunk')} (${chunks.map((chunk) => chunk.length).join(', ')})`;
  throw new FuzzError(
    `fails with ${cuts}, timing ${timing} and seed ${seed}:\n${failure.message}`,
    failure,
  );
}
