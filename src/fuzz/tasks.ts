// What a worker does. A case depends on the run's seed and its own number, and on nothing else.
import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import type { InputPolicy } from '../index.js';
import { fuzzCases } from './arbitraries.js';
import type { FuzzCase } from './case.js';
import { type Failure, failureOf } from './failure.js';
import { type Counts, runCase } from './run-case.js';

export interface Source {
  seed: number;
  inputs: InputPolicy | undefined;
}

export interface CaseResult extends Counts {
  number: number;
  failure: Failure | undefined;
}

export interface Counterexample extends Failure {
  case: FuzzCase;
}

function caseAt(cases: fc.Arbitrary<FuzzCase>, seed: number, number: number): FuzzCase {
  const own = createHash('sha256').update(`${seed} ${number}`).digest().readInt32LE();
  return fc.sample(cases, { seed: own, numRuns: 1, unbiased: true })[0] as FuzzCase;
}

export async function runBatch({
  seed,
  inputs,
  numbers,
}: Source & { numbers: number[] }): Promise<CaseResult[]> {
  const cases = fuzzCases({ inputs });
  const results: CaseResult[] = [];
  for (const number of numbers) {
    const outcome = await runCase(caseAt(cases, seed, number));
    const { computes, refusals, comparisons } = outcome;
    results.push({ number, computes, refusals, comparisons, failure: failureOf(outcome) });
  }
  return results;
}

/** The simplest case that fails in the same way as case `number` did. */
export async function shrink({
  seed,
  inputs,
  number,
  failure,
}: Source & { number: number; failure: Failure }): Promise<Counterexample> {
  const cases = fuzzCases({ inputs });
  let best: Counterexample = { ...failure, case: caseAt(cases, seed, number) };
  const property = fc.asyncProperty(cases, async (candidate) => {
    const found = failureOf(await runCase(candidate));
    if (found?.kind !== failure.kind) return true;
    best = { ...found, case: candidate };
    return false;
  });
  // fast-check shrinks each part once, but a simpler graph can let the chunks shrink further.
  for (let before: FuzzCase | undefined; !isDeepStrictEqual(before, best.case); ) {
    before = best.case;
    await fc.check(property, { examples: [[before]], numRuns: 1 });
  }
  return best;
}
