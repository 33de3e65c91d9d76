/** Rejects with the error that `late` makes if `work` has not settled in time. */
export function withDeadline<T>(work: Promise<T> | T, ms: number, late: () => Error): Promise<T> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => reject(late()), ms);
    Promise.resolve(work)
      .finally(() => clearTimeout(timer))
      .then(resolve, reject);
  });
}

/** Teardown finishes every step before it reports the first that failed. */
export function throwFirstRejection(outcomes: readonly PromiseSettledResult<unknown>[]): void {
  for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason;
}
