import { asElements, type ElementArray, type ElementType } from '../device/elements.js';
import { DisposedError } from '../errors.js';
import type { CallQueue } from './calls/call-queue.js';
import type { Transfer } from './memory/transfer.js';

/** A tensor's value on its way to the host. It has memory of its own, which no compute touches. */
export class Download<Type extends ElementType = ElementType> {
  readonly #calls: CallQueue;
  readonly #type: Type;
  readonly #transfer: Promise<Transfer>;
  #elements: Promise<ElementArray<Type>> | undefined;
  #givenUp: Promise<void> | undefined;

  /** @internal */
  constructor(calls: CallQueue, type: Type, transfer: Promise<Transfer>) {
    this.#calls = calls;
    this.#type = type;
    this.#transfer = transfer;
    transfer.catch(() => {}); // `read` reports the failure, which may be much later.
  }

  /** Waits for the value, and for no later work. The array is the caller's to keep. */
  read(): Promise<ElementArray<Type>> {
    if (this.#elements) return this.#elements; // The value outlives the scheduler.
    return this.#calls.callAsync('Download.read', () => {
      if (this.#givenUp) throw new DisposedError('the download was given up');
      this.#elements = this.#take();
      return this.#elements;
    });
  }

  /**
   * Gives up a download that has not been read. Its memory is freed once the copy into it is done,
   * which this waits for. It never rejects.
   */
  async dispose(): Promise<void> {
    if (this.#elements) return;
    this.#givenUp ??= this.#transfer.then(
      (transfer) => transfer.giveUp(),
      () => {},
    );
    await this.#givenUp;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.dispose();
  }

  async #take(): Promise<ElementArray<Type>> {
    return asElements(this.#type, await (await this.#transfer).take());
  }
}
