import { closeSync, openSync, readSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { letOthers } from '../platform/index.js';

/** What the processes of a run know of, and have not put into a report. */
export interface Unsaved {
  findings: number;
  droppedCalls: number;
}

const ledgerBytes = 16;

/**
 * Two 64-bit counters in a file that every process of a run maps (`native/process/verdict.h`). A process
 * counts a race there before it does anything that can fail, and takes it out again once its report
 * is saved.
 */
export class Ledger {
  /** The file stays open, because a program may empty the temporary folder. */
  readonly #descriptor: number;

  constructor(folder: string) {
    const path = join(folder, 'ledger');
    // The bytes are written now, since a store into a hole of a full disk would crash the program.
    writeFileSync(path, Buffer.alloc(ledgerBytes));
    letOthers('write', path);
    this.#descriptor = openSync(path, 'r');
  }

  read(): Unsaved {
    const counters = Buffer.alloc(ledgerBytes);
    readSync(this.#descriptor, counters, { position: 0 });
    return {
      findings: Number(counters.readBigInt64LE(0)),
      droppedCalls: Number(counters.readBigInt64LE(8)),
    };
  }

  close(): void {
    closeSync(this.#descriptor);
  }
}
