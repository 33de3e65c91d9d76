import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { orNull } from '../looking.js';

/** How long a process may take to shut down before it is killed. */
const graceMs = 10_000;

/** A process that has gone, or is another user's, reads as empty. */
function readOf(pid: number | 'self', file: string): string {
  return orNull(() => readFileSync(`/proc/${pid}/${file}`, 'utf8')) ?? '';
}

function statusOf(pid: number | 'self') {
  const fields = readOf(pid, 'stat').replace(/.*\) /s, '').split(' ');
  const [state, parent, group] = fields;
  return { isLive: !!state && state !== 'Z', parent, group, started: fields[19] };
}

/** Whether a signal to this process's group reaches `pid` as well. */
export function sharesOurGroup(pid: number | undefined): boolean {
  return pid !== undefined && statusOf(pid).group === statusOf('self').group;
}

/**
 * The processes of one run. An orphan is known by the run's `marker` in its environment, and a
 * process that has cleared its environment by its parent.
 */
export class Descendants {
  readonly #marker: string;
  /** Each id is kept with its process's start time, because an id can be given out again. */
  readonly #seen = new Map<number, string | undefined>();

  constructor(marker: string, first: number | undefined) {
    this.#marker = marker;
    if (first) this.#seen.set(first, statusOf(first).started);
  }

  /** Gives the run's processes that are running now. */
  find(): number[] {
    const live = readdirSync('/proc')
      .filter((name) => /^\d+$/.test(name))
      .map((name) => ({ pid: Number(name), ...statusOf(Number(name)) }))
      .filter(({ pid, isLive }) => isLive && pid !== process.pid);
    const isKnown = ({ pid, started }: (typeof live)[number]): boolean =>
      this.#seen.get(pid) === started || readOf(pid, 'environ').includes(this.#marker);
    const found = new Set(live.filter(isKnown));
    for (const { pid, started } of found) {
      this.#seen.set(pid, started);
      for (const child of live) if (Number(child.parent) === pid) found.add(child);
    }
    return [...found].map(({ pid }) => pid);
  }

  /** Gives those of `pids` that still run after `limitMs`. */
  async outlasting(pids: readonly number[], limitMs: number): Promise<number[]> {
    const deadline = performance.now() + limitMs;
    const left = (): number[] => this.find().filter((pid) => pids.includes(pid));
    while (pids.length > 0 && left().length > 0 && performance.now() < deadline)
      await setTimeout(20);
    return pids.length > 0 ? left() : [];
  }

  /** Asks all of the run's processes to end, and kills what is left. */
  async end(): Promise<void> {
    await this.outlasting(this.#signal('SIGTERM'), graceMs);
    // A process may have forked between the look and the signal.
    for (let round = 0; round < 3; round++) await this.outlasting(this.#signal('SIGKILL'), 1000);
  }

  /** Call once the run's reports have been read. A daemon outlives its run, as it would without hostfence. */
  async release(): Promise<void> {}

  #signal(signal: NodeJS.Signals): number[] {
    // A kill fails if the process has just gone, or has become another user's.
    return this.find().filter((pid) => orNull(() => process.kill(pid, signal)));
  }
}
