import { addon } from '../../addon.js';
import type { Memory } from '../adapter.js';
import { toNative } from '../native-adapter.js';

export interface Borrower {
  /** Settles once the stream's work up to `tick` is over. Gives nothing if that is known already. */
  whenOver(tick: number): Promise<unknown> | undefined;
}

/** Memory as drivers know it. An early free may be a race, but must not spoil queued work. */
export class Loan {
  readonly #lastUses = new Map<Borrower, number>();
  readonly #giveBack: () => void;

  constructor(
    readonly value: unknown,
    giveBack: () => void,
  ) {
    this.#giveBack = giveBack;
  }

  /** Host memory is lent on first use, through the mapping that no guard traps. */
  static of(memory: Memory): Loan {
    if (!memory.loan) {
      const view = addon().viewMemory(toNative({ memory, offset: 0 }), memory.size, true);
      memory.loan = new Loan(new Uint8Array(view), () => addon().detach(view));
    }
    return memory.loan as Loan;
  }

  usedBy(stream: Borrower, tick: number): void {
    this.#lastUses.set(stream, tick);
  }

  end(): void {
    const running = [...this.#lastUses].flatMap(([stream, tick]) => stream.whenOver(tick) ?? []);
    if (running.length === 0) this.#giveBack();
    else void Promise.allSettled(running).then(this.#giveBack);
  }
}
