import { entryOf } from '../../maps.js';
import type { Backend } from '../backend.js';
import type { Home } from '../memory/storage.js';
import { conflict, type Touch } from '../memory/touch.js';
import type { PlannedJob } from './jobs.js';
import type { Stage } from './schedule.js';

type Waiter = Backend | 'host';

/** A job that has been submitted, with the last job of each backend that it comes after. */
interface Submitted {
  readonly on: Backend;
  readonly split: number;
  readonly tick: number;
  readonly after: ReadonlyMap<Backend, number>;
}

export interface Wait {
  readonly waiter: Waiter;
  readonly backend: Backend;
  readonly split: number;
  readonly earlierCompute: boolean;
  readonly memory: Home;
}

/** Follows the rule of `submit` with no device, and with every ring held on one slot. */
class DryRun {
  readonly #uses = new Map<Home, { touch: Touch; job: Submitted }[]>();
  readonly #waited = new Map<Waiter, Map<Backend, number>>();
  #tick = 0;
  #start = 0;

  compute(stages: readonly Stage[]): Wait[][] {
    this.#start = this.#tick;
    return stages.map(({ copies, blocking, launch }, i) =>
      [...copies, launch].flatMap((job) => this.#submit(job, i + 1, job === blocking)),
    );
  }

  #submit({ backend, uses: own }: PlannedJob, split: number, blocks: boolean): Wait[] {
    const waits = own
      .flatMap(({ home: memory, touch }) =>
        (this.#uses.get(memory) ?? [])
          .filter((use) => use.job.on !== backend && conflict(use.touch, touch))
          .map(({ job }) => ({ job, memory })),
      )
      .sort((a, b) => b.job.tick - a.job.tick)
      .flatMap(({ job, memory }) =>
        this.#wait(backend.isPeerOf(job.on) ? backend : 'host', job, memory),
      );

    const tick = ++this.#tick;
    const job = {
      on: backend,
      split,
      tick,
      after: new Map(this.#clockOf(backend)).set(backend, tick),
    };
    for (const { home, touch } of backend.isCpu ? [] : own)
      entryOf(this.#uses, home, () => []).push({ touch, job });
    const source = own[0]?.home;
    return blocks && source ? [...waits, ...this.#wait('host', job, source)] : waits;
  }

  #wait(waiter: Waiter, { on, split, tick, after }: Submitted, memory: Home): Wait[] {
    const clock = this.#clockOf(waiter);
    if (tick <= Math.max(clock.get(on) ?? 0, this.#clockOf('host').get(on) ?? 0)) return [];
    for (const [other, last] of after) clock.set(other, Math.max(last, clock.get(other) ?? 0));
    return [{ waiter, backend: on, split, earlierCompute: tick <= this.#start, memory }];
  }

  #clockOf(waiter: Waiter): Map<Backend, number> {
    return entryOf(this.#waited, waiter, () => new Map());
  }
}

/** Each split's waits, in a compute that follows another of the same graph. */
export function waitsOf(stages: readonly Stage[]): Wait[][] {
  const run = new DryRun();
  run.compute(stages);
  return run.compute(stages);
}
