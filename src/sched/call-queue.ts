import type { Device } from '../device/device.js';
import { DisposedError } from '../errors.js';
import { during, type Session } from '../sanitize/session.js';

/**
 * Makes a scheduler's calls take effect in order, awaited or not. A write may have to wait for a
 * slot, and a compute that overtook it would read the previous chunk.
 *
 * @internal
 */
export class CallQueue {
  readonly #devices: readonly Device[];
  readonly #session: Session | undefined;
  readonly #beforeEach: () => void;
  #queued = 0;
  #lastTask: Promise<unknown> = Promise.resolve();
  #closing: Promise<void> | undefined;

  constructor(devices: readonly Device[], beforeEach: () => void) {
    this.#devices = devices;
    this.#session = devices[0]?.sanitizer?.session;
    this.#beforeEach = beforeEach;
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

  /** Runs `task` after all earlier tasks. */
  enqueue<T>(name: string, task: () => Promise<T>): Promise<T> {
    return this.call(name, () =>
      this.#append(() => {
        for (const { context } of this.#devices) context.requireOpen();
        this.#beforeEach();
        return task();
      }),
    );
  }

  /** Runs `last` after all earlier tasks, once, and refuses further calls. */
  close(last: () => Promise<void>): Promise<void> {
    this.#closing ??= this.#append(last);
    return this.#closing;
  }

  async #append<T>(task: () => Promise<T>): Promise<T> {
    const previous = this.idle ? undefined : this.#lastTask;
    let finished = (): void => {};
    // Set before the task starts, because a `fill` may itself call the scheduler.
    this.#lastTask = new Promise<void>((resolve) => {
      finished = resolve;
    });
    this.#queued += 1;
    try {
      if (previous) await previous;
      return await task();
    } finally {
      this.#queued -= 1;
      finished();
    }
  }
}
