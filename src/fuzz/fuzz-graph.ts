import fc from 'fast-check';
import { type Device, type Timing, UsageError } from '../index.js';
import { counted } from '../text.js';
import { requireFunction } from '../validate.js';
import { chunkings, timings } from './arbitraries.js';
import { attempt, inTime, type RunOptions, runSettings } from './attempt.js';
import type { Chunk } from './chunks.js';
import { differences, type Numbers, numbersOf, type Outputs } from './compare.js';
import { type Failure, FuzzError } from './failure.js';

export interface Trial {
  /** A new virtual device, with checking on. It is disposed afterwards. */
  readonly device: Device;
  /** The chunks cover all items, in order. */
  readonly chunks: readonly Chunk[];
  /** The length of the longest. */
  readonly chunkSize: number;
}

export interface FuzzGraphOptions extends RunOptions {
  /** How many items there are to cut into chunks. */
  length: number;
  /** The right result. By default, what the code gives for all items in one chunk. */
  expected?(chunks: readonly Chunk[]): Outputs;
}

type Code = (trial: Trial) => Promise<Outputs>;

/**
 * Runs your code over many chunkings and timings. Each run must have no finding, and give
 * the expected numbers. Otherwise this rejects with a `FuzzError` for the simplest run that fails.
 */
export async function fuzzGraph(
  options: FuzzGraphOptions,
  code: Code,
): Promise<{ runs: number; seed: number }> {
  // With one run, the reference would be compared with itself.
  const { tolerance, runs, seed, timeoutSeconds } = runSettings(options, ['length', 'expected'], 2);
  const { length, expected } = options;
  requireFunction('the code', code);
  if (expected !== undefined) requireFunction('expected', expected);

  let ofOneChunk: Numbers | undefined;
  let failure: Failure | undefined;
  const whole: [Chunk[], Timing] = [[{ start: 0, length }], 'late'];
  const property = fc.asyncProperty(chunkings(length), timings(), async (chunks, timing) => {
    const chunkSize = Math.max(...chunks.map((chunk) => chunk.length));
    const found = await attempt(timing, async (device, sanitizer) => {
      const outputs = await inTime(code({ device, chunks, chunkSize }), timeoutSeconds);
      const values = numbersOf('the code', outputs);
      if (sanitizer.report().stats.submits === 0) {
        throw new UsageError('the code gave its device no work, so nothing was checked');
      }
      ofOneChunk ??= values;
      const right = expected ? numbersOf('expected', expected(chunks)) : ofOneChunk;
      return differences(values, right, tolerance);
    });
    failure = found ?? failure;
    return !found;
  });
  const { counterexample } = await fc.check(property, { seed, numRuns: runs, examples: [whole] });
  if (!counterexample || !failure) return { runs, seed };
  const [chunks, timing] = counterexample;
  const cuts = `${counted(chunks.length, 'chunk')} (${chunks.map((chunk) => chunk.length).join(', ')})`;
  throw new FuzzError(
    `fails with ${cuts}, timing ${timing} and seed ${seed}:\n${failure.message}`,
    failure,
  );
}
