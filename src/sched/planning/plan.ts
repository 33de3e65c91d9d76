import { counted, printable } from '../../text.js';
import { type Backend, nameOfSpace } from '../backend.js';
import { Region } from '../memory/region.js';
import type { Home } from '../memory/storage.js';
import { conflict, type Touch } from '../memory/touch.js';
import type { Cause } from './placement.js';
import type { Schedule, Stage } from './schedule.js';
import type { Node, Value } from './splits.js';
import type { Step } from './steps.js';

export interface PlannedOp {
  readonly op: string;
  /** The name of its result. */
  readonly tensor: string;
  readonly cause: Cause;
  /** Its result takes the memory of an operand. */
  readonly inPlace: boolean;
}

export interface PlannedCopy {
  readonly tensor: string;
  readonly bytes: number;
  readonly from: string;
  readonly to: string;
  /** The backend whose stream runs it. */
  readonly by: string;
}

/** A wait for one fence. It is skipped if that work is no longer pending. */
export interface PlannedFence {
  /** `host`, or a backend whose stream waits while the host goes on. */
  readonly waiter: string;
  readonly backend: string;
  /** The split whose copy or ops are waited for, from 1. */
  readonly split: number;
  /** That split of the last compute that used the same memory, and not of this one. */
  readonly earlierCompute: boolean;
  readonly memory: string;
}

export interface PlannedSplit {
  readonly backend: string;
  readonly fences: readonly PlannedFence[];
  readonly copies: readonly PlannedCopy[];
  readonly ops: readonly PlannedOp[];
}

export interface PlannedMemory {
  readonly name: string;
  /** Of one slot. */
  readonly bytes: number;
  /** The most slots that it may get. */
  readonly slots: number;
}

function nameOf(home: Home): string {
  const space = nameOfSpace(home.space);
  return home instanceof Region ? `${space} ${home.role}` : space;
}

function describeOp({ result, cause, inputs, output }: Node): PlannedOp {
  const shares = ({ home, offset }: Value) => home === output.home && offset === output.offset;
  const inPlace = result.root === result && inputs.some(shares);
  return { op: result.operation.kernel, tensor: result.name, cause, inPlace };
}

/** The waits of a compute that follows another of the same graph, by the rule of `submit`. */
function fencesOf(stages: readonly Stage[]): PlannedFence[][] {
  const uses = new Map<Home, { touch: Touch; on: Backend; split: number; tick: number }[]>();
  /** For each waiter, the last step of each backend that it has waited for. */
  const waited = new Map<Backend | 'host', Map<Backend, number>>();
  let tick = 0;
  const computeOnce = (): PlannedFence[][] => {
    const start = tick;
    const waitsOf = ({ backend, touches }: Step, split: number): PlannedFence[] => {
      tick += 1;
      const needed = [...touches].flatMap(([home, touch]) => {
        const earlier = uses.get(home) ?? [];
        const found = earlier.filter(
          (use) => use.on !== backend && !use.on.isCpu && conflict(use.touch, touch),
        );
        earlier.push({ touch, on: backend, split, tick });
        uses.set(home, earlier);
        return found.map((use) => ({ ...use, memory: nameOf(home) }));
      });
      return needed
        .sort((a, b) => b.tick - a.tick)
        .flatMap((use) => {
          const waiter = backend.isPeerOf(use.on) ? backend : 'host';
          const seen = (by: Backend | 'host') => waited.get(by)?.get(use.on) ?? 0;
          if (use.tick <= Math.max(seen(waiter), seen('host'))) return [];
          waited.set(waiter, (waited.get(waiter) ?? new Map()).set(use.on, use.tick));
          return {
            waiter: waiter === 'host' ? waiter : waiter.name,
            backend: use.on.name,
            split: use.split,
            earlierCompute: use.tick <= start,
            memory: use.memory,
          };
        });
    };
    return stages.map(({ copies, launch }, i) =>
      [...copies, launch].flatMap((step) => waitsOf(step, i + 1)),
    );
  };
  computeOnce();
  return computeOnce();
}

function linesOf({ backend, fences, copies, ops }: PlannedSplit, index: number): string[] {
  return [
    `split ${index + 1} on ${backend}`,
    ...fences.map((fence) => {
      const when = fence.earlierCompute ? ' of an earlier compute' : '';
      const awaited = `${fence.backend} in split ${fence.split}${when}`;
      return `  fence: ${fence.waiter} waits for ${awaited}, for ${fence.memory}`;
    }),
    ...copies.map(
      ({ tensor, bytes, from, to, by }) =>
        `  copy:  '${tensor}', ${counted(bytes, 'byte')}, from ${from} to ${to}, by ${by}`,
    ),
    ...ops.map(({ op, tensor, cause, inPlace }) => {
      const named = tensor === op ? op : `${op} '${tensor}'`;
      return `  op:    ${named} (${cause}${inPlace ? ', in place' : ''})`;
    }),
  ];
}

/** How a scheduler runs a graph, as data. `String(plan)` is its text form. */
export class Plan {
  readonly splits: readonly PlannedSplit[];
  /** What it needs for results and copies. Leaves have memory of their own. */
  readonly memory: readonly PlannedMemory[];

  /** @internal */
  constructor({ stages, sizes }: Schedule) {
    const fences = fencesOf(stages);
    this.splits = stages.map(({ split: { backend, copies, nodes } }, i) => ({
      backend: backend.name,
      fences: fences[i] ?? [],
      copies: copies.map(({ by, from, to }) => ({
        tensor: to.root.name,
        bytes: to.end - to.begin,
        from: nameOf(from.home),
        to: nameOf(to.home),
        by: by.name,
      })),
      ops: nodes.map(describeOp),
    }));
    this.memory = [...sizes].map(([region, bytes]) => ({
      name: nameOf(region),
      bytes,
      slots: region.depth,
    }));
  }

  toString(): string {
    const memory = this.memory.map(({ name, bytes, slots }) => {
      const ring = slots > 1 ? ` a slot, up to ${slots} slots` : '';
      return `memory: ${name}, ${counted(bytes, 'byte')}${ring}`;
    });
    return [...this.splits.flatMap(linesOf), ...memory].map(printable).join('\n');
  }
}
