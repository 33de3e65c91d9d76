import { setTimeout } from 'node:timers/promises';
import { addon, type Handle } from '../../addon.js';
import { native } from './native.js';

/** How long a process may take to shut down after Ctrl-C, which the console has given to them all. */
const graceMs = 10_000;

/** The processes of one run, which Windows keeps together in a job. */
export class Descendants {
  readonly #job: Handle<'job'>;

  constructor(_marker: string, first: number | undefined) {
    this.#job = native().createJob(first ?? 0);
  }

  find(): number[] {
    return JSON.parse(native().processesIn(this.#job));
  }

  async outlasting(pids: readonly number[], limitMs: number): Promise<number[]> {
    const deadline = performance.now() + limitMs;
    const left = (): number[] => this.find().filter((pid) => pids.includes(pid));
    while (left().length > 0 && performance.now() < deadline) await setTimeout(20);
    return left();
  }

  async end(): Promise<void> {
    await this.outlasting(this.find(), graceMs);
    await this.#kill();
  }

  /** The run's folder cannot be removed while one of its processes has the ledger open. */
  async release(): Promise<void> {
    await this.#kill();
    addon().release(this.#job);
  }

  async #kill(): Promise<void> {
    const pids = this.find();
    native().endJob(this.#job);
    await this.outlasting(pids, 3000);
  }
}
