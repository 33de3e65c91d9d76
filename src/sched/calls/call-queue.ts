import { CallsInFlight } from '../../device/calls-in-flight.js';
import { DisposedError } from '../../errors.js';
import { during, type Session } from '../../sanitize/session.js';
import { CallSite } from './call-site.js';
import { Callers, type Turn } from './callers.js';

/**
 * Makes a scheduler's calls take effect in order, awaited or not. A write may have to wait for a
 * slot, and a compute that overtook it would read the previous chunk.
 */
export class CallQueue {
  readonly #session: Session | undefined;
  readonly #beforeEach: () => void;
  readonly #inFlight = new CallsInFlight();
  /** A call counts for the scheduler and for each device, because disposing of any of them waits. */
  readonly #counts: readonly CallsInFlight[];
  /** Callers are told apart only when checking is on. */
  readonly #callers: Callers | undefined;
  #queued = 0;
  #lastTask: Promise<unknown> = Promise.resolve();
  #closing: Promise<void> | undefined;

  constructor(session: Session | undefined, ofDevices: CallsInFlight[], beforeEach: () => void) {
    this.#session = session;
    this.#beforeEach = beforeEach;
    this.#counts = [this.#inFlight, ...ofDevices];
    this.#callers = session && new Callers();
  }

  /** Whether every call so far has taken effect. */
  get idle(): boolean {
    return this.#queued === 0;
  }

  get closed(): boolean {
    return this.#closing !== undefined;
  }

  /** Runs `body` at once, as the user's call `name`. */
  call<T>(name: string, body: () => T): T {
    if (this.#closing) throw new DisposedError('the scheduler is disposed');
    return during(this.#session, name, body);
  }

  /**
   * Runs `body` as a call that is answered with a promise, and so never throws. `body` gets a turn
   * if checking is on.
   */
  callAsync<T>(name: string, body: (turn: Turn | undefined) => Promise<T>): Promise<T> {
    const site = new CallSite();
    const turn = this.#callers?.begin(this.#inFlight.count > 0);
    for (const count of this.#counts) count.begin();
    const answer = (settle: () => void): void => {
      if (turn) this.#callers?.answer(turn, settle);
      else settle();
      for (const count of this.#counts) count.end();
    };
    let outcome: Promise<T>;
    try {
      outcome = this.call(name, () => body(turn));
    } catch (error) {
      outcome = Promise.reject(error);
    }
    return new Promise((resolve, reject) => {
      outcome.then(
        (value) => answer(() => resolve(value)),
        (error) => answer(() => reject(site.blame(error))),
      );
    });
  }

  /**
   * Within a call, runs `task` after all earlier tasks. If there are none it starts at once, and
   * unless it then gives a promise, the queue is idle again on return.
   */
  enqueue<T>(task: () => T | Promise<T>): Promise<T> {
    return this.#append(() => {
      this.#beforeEach();
      return task();
    });
  }

  /** Refuses further calls, and runs `last` once all earlier ones have been answered. */
  close(last: () => Promise<void>): Promise<void> {
    this.#closing ??= this.#closeAfterAnswers(last);
    return this.#closing;
  }

  async #closeAfterAnswers(last: () => Promise<void>): Promise<void> {
    await this.#inFlight.whenAnswered();
    this.#callers?.close();
    await this.#append(last);
  }

  async #append<T>(task: () => T | Promise<T>): Promise<T> {
    const previous = this.idle ? undefined : this.#lastTask;
    let finished = (): void => {};
    // The promise is in place before the task starts, because a `fill` may itself call the scheduler.
    this.#lastTask = new Promise<void>((resolve) => {
      finished = resolve;
    });
    this.#queued += 1;
    try {
      if (previous) await previous;
      const result = task();
      return result instanceof Promise ? await result : result;
    } finally {
      this.#queued -= 1;
      finished();
    }
  }
}
