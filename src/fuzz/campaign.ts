import { Piscina } from 'piscina';
import { packageRoot } from '../addon.js';
import type { FailureKind } from './failure.js';
import type { Counts } from './run-case.js';
import type { CaseResult, Counterexample, Source } from './tasks.js';

/** A batch is large enough to hide the cost of a message, and small enough for a smooth bar. */
const batchSize = 20;

export interface Campaign extends Source {
  /** The cases are numbered `first`, `first + step` and so on, and there are `runs` of them. */
  first: number;
  step: number;
  runs: number;
  workers: number;
  onProgress?(done: number): void;
}

export interface CampaignResult extends Counts {
  runs: number;
  failures: number;
  failuresByKind: Record<FailureKind, number>;
  /** The failing case with the lowest number, shrunk. */
  counterexample?: Counterexample & { number: number };
}

/** Runs every case, whatever fails, so that the result does not depend on the number of workers. */
export async function runCampaign(campaign: Campaign): Promise<CampaignResult> {
  const { seed, inputs, first, step, runs } = campaign;
  const workers = Math.min(campaign.workers, Math.ceil(runs / batchSize));
  const pool = new Piscina({
    filename: `${packageRoot}dist/fuzz/tasks.js`,
    minThreads: workers,
    maxThreads: workers,
    // A worker that blocks between tasks would not get round to releasing native memory.
    atomics: 'disabled',
  });
  const result: CampaignResult = {
    runs: 0,
    failures: 0,
    failuresByKind: { finding: 0, error: 0, 'wrong-result': 0, 'broken-rule': 0 },
    computes: 0,
    comparisons: 0,
    refusals: 0,
  };
  let firstFailed: CaseResult | undefined;
  const count = (one: CaseResult): void => {
    result.runs += 1;
    for (const key of ['computes', 'comparisons', 'refusals'] as const) result[key] += one[key];
    if (!one.failure) return;
    result.failures += 1;
    result.failuresByKind[one.failure.kind] += 1;
    if (one.number < (firstFailed?.number ?? Infinity)) firstFailed = one;
  };

  let handedOut = 0;
  const feedWorker = async (): Promise<void> => {
    while (handedOut < runs) {
      const length = Math.min(batchSize, runs - handedOut);
      const numbers = Array.from({ length }, () => first + step * handedOut++);
      for (const one of await pool.run({ seed, inputs, numbers }, { name: 'runBatch' })) count(one);
      campaign.onProgress?.(result.runs);
    }
  };
  try {
    await Promise.all(Array.from({ length: workers }, feedWorker));
    if (firstFailed) {
      const { number, failure } = firstFailed;
      const shrunk = await pool.run({ seed, inputs, number, failure }, { name: 'shrink' });
      result.counterexample = { number, ...shrunk };
    }
    return result;
  } finally {
    await pool.destroy();
  }
}
