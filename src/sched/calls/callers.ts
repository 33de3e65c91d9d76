/** @internal One call, as a step of whoever made it. */
export interface Turn {
  readonly number: number;
  /** Shared by calls of which each was made on the answer to the one before. */
  readonly task: symbol;
  /** The call whose answer the caller had just awaited, if there is one. */
  readonly after: Pick<Turn, 'number' | 'task'> | undefined;
  /** Whether any other call was in flight when it was made. */
  readonly overlaps: boolean;
}

const resolved = Promise.resolve();

/**
 * Tells callers apart, as far as that can be done from within: JavaScript gives a task no identity.
 * A call that is made directly after an awaited one belongs to the same task.
 *
 * @internal
 */
export class Callers {
  #calls = 0;
  #resumed: { turn: Turn; hasNextCall: boolean } | undefined;

  begin(overlaps: boolean): Turn {
    const resumed = this.#resumed;
    // Of several calls that follow one answer, each further one may start a task of its own.
    const task = resumed && !resumed.hasNextCall ? resumed.turn.task : Symbol();
    if (resumed) resumed.hasNextCall = true;
    const after = resumed && { number: resumed.turn.number, task: resumed.turn.task };
    return { number: ++this.#calls, task, after, overlaps };
  }

  /** `settle` queues the microtasks of those who await the call, so only they run between ours. */
  answer(turn: Turn, settle: () => void): void {
    void resolved.then(() => {
      this.#resumed = { turn, hasNextCall: false };
    });
    settle();
    void resolved.then(() => {
      this.#resumed = undefined;
    });
  }
}

/** @internal Whether the caller of `later` is known to have awaited `earlier`. */
export function hasAwaited({ after }: Turn, earlier: Turn): boolean {
  return after?.task === earlier.task && after.number >= earlier.number;
}
