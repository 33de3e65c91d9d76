import { setImmediate } from 'node:timers/promises';
import type fc from 'fast-check';

/**
 * Holds back whatever a server could be waiting for, and lets one such thing happen at a time, in
 * the order that fast-check's scheduler picks. A run is thereby the same whenever it is repeated.
 */
export class Interleaving {
  /** What has happened, in order and in words, for a failure's message. */
  readonly events: string[] = [];
  readonly #scheduler: fc.Scheduler;
  #heldWaits = 0;
  #waitUnderWay: Promise<unknown> | undefined;
  #wake: (() => void) | undefined;
  #isOver = false;

  constructor(scheduler: fc.Scheduler) {
    this.#scheduler = scheduler;
  }

  /** Makes a wait for a device when its turn comes. Nothing else gets a turn until it has ended. */
  async hold(wait: () => Promise<void> | undefined): Promise<void> {
    if (this.#isOver) return wait();
    this.#heldWaits += 1;
    await this.#turn();
    this.#heldWaits -= 1;
    const underWay = wait();
    this.#waitUnderWay = underWay?.catch(() => {});
    return underWay;
  }

  /** Resolves after this many turns of its own. After the run it never does, which ends a loop. */
  async pass(turns: number): Promise<void> {
    for (let i = 0; i < turns && !this.#isOver; i++) await this.#turn();
    if (this.#isOver) await new Promise(() => {});
  }

  /** Gives out turns until `done` has settled and no wait is held. */
  async runUntil<T>(done: Promise<T>): Promise<T> {
    let isDone = false;
    const finish = (): void => {
      isDone = true;
      this.#wake?.();
    };
    done.then(finish, finish);
    for (;;) {
      // After this turn of the event loop, every promise that was settled has had all its effects.
      await setImmediate();
      if (this.#isOver || (isDone && this.#heldWaits === 0)) return done;
      if (this.#scheduler.count() > 0) {
        await this.#scheduler.waitNext(1);
        await setImmediate();
        await this.#waitUnderWay;
      } else {
        // The server is busy with something of its own, such as a file.
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
      }
    }
  }

  /** Lets every wait go, now and from now on, so that the device can be disposed. */
  async end(): Promise<void> {
    this.#isOver = true;
    this.#wake?.();
    while (this.#scheduler.count() > 0) await this.#scheduler.waitNext(1);
  }

  #turn(): Promise<void> {
    this.#wake?.();
    return this.#scheduler.schedule(Promise.resolve());
  }
}
