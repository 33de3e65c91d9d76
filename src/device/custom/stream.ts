import { setImmediate } from 'node:timers/promises';
import { DeviceError, DeviceTimeoutError } from '../../errors.js';
import { withDeadline } from '../../promises.js';
import { outsideCall } from '../../sanitize/call.js';
import { show } from '../../validate.js';
import type { AdapterEvent, AdapterStream, Location } from '../adapter.js';
import type { Address, DriverStream } from './driver.js';
import { type Borrower, Loan } from './loan.js';

export interface CustomWork {
  readonly loans: readonly Loan[];
  readonly calls: readonly { name: string; queueOn(stream: DriverStream<unknown>): void }[];
}

export function reasonOf(thrown: unknown): string {
  return thrown instanceof Error ? thrown.message : show(thrown);
}

export function addressOf({ memory, offset }: Location): Address<unknown> {
  return { memory: Loan.of(memory).value, offset };
}

class PromisedEvent implements AdapterEvent {
  #settled = false;

  constructor(
    readonly reached: Promise<void>,
    readonly timeoutMs: number,
  ) {
    const settle = (): void => {
      this.#settled = true;
    };
    reached.then(settle, settle);
  }

  async poll(): Promise<boolean> {
    // A loop of polls would otherwise starve the callbacks that the driver is waiting for.
    if (!this.#settled) await setImmediate();
    return this.#settled;
  }

  wait(): Promise<void> {
    const late = (): Error => new DeviceTimeoutError(`not done after ${this.timeoutMs} ms`);
    return withDeadline(this.reached, this.timeoutMs, late);
  }
}

/** A driver's stream, with the rules that every device keeps added: a failure is named and sticky. */
export class CustomStream implements AdapterStream<CustomWork>, Borrower {
  readonly #device: string;
  readonly #stream: DriverStream<unknown>;
  readonly #timeoutMs: number;
  #submitted = 0;
  #over = 0;
  /** Rejects if the work before the last fence failed, or work that it waited for did. */
  #soFar: Promise<unknown> = Promise.resolve();

  constructor(device: string, stream: DriverStream<unknown>, timeoutMs: number) {
    this.#device = device;
    this.#stream = stream;
    this.#timeoutMs = timeoutMs;
  }

  copy(from: Location, to: Location, size: number): void {
    if (size === 0) return;
    this.#queue({
      loans: [Loan.of(from.memory), Loan.of(to.memory)],
      calls: [
        { name: 'copy', queueOn: (stream) => stream.copy(addressOf(from), addressOf(to), size) },
      ],
    });
  }

  launch(work: CustomWork): PromisedEvent {
    this.#queue(work);
    return this.record();
  }

  #queue({ loans, calls }: CustomWork): void {
    this.#submitted += 1;
    for (const loan of loans) loan.usedBy(this, this.#submitted);
    for (const { name, queueOn } of calls) this.#ask(name, () => queueOn(this.#stream));
  }

  record(): PromisedEvent {
    const tick = this.#submitted;
    const fence = this.#ask('record', () => {
      const promise = this.#stream.record();
      // Anything else would pass for a fence that is reached at once.
      if (typeof promise?.then === 'function') return promise;
      throw new TypeError(`it must return a promise, not ${show(promise)}`);
    });
    const reached = Promise.allSettled([this.#soFar, fence]).then(([earlier, own]) => {
      this.#over = Math.max(this.#over, tick);
      if (earlier.status === 'rejected') throw earlier.reason;
      if (own.status === 'rejected') throw this.#failure('work', own.reason);
    });
    this.#soFar = reached;
    return new PromisedEvent(reached, this.#timeoutMs);
  }

  wait({ reached }: PromisedEvent): void {
    // The host learns of a failure from the awaited fence itself, so the driver need not handle it.
    this.#ask('wait', () => this.#stream.wait(reached.catch(() => {})));
  }

  whenOver(tick: number): Promise<unknown> | undefined {
    return tick > this.#over ? (async () => this.record().reached)() : undefined;
  }

  close(): void {}

  #ask<T>(what: string, driverCall: () => T): T {
    try {
      return outsideCall(driverCall);
    } catch (cause) {
      throw this.#failure(what, cause);
    }
  }

  #failure(what: string, cause: unknown): DeviceError {
    return new DeviceError(`${what} failed on ${this.#device}: ${reasonOf(cause)}`, { cause });
  }
}
