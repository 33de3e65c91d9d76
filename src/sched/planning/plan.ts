import { counted, printable } from '../../text.js';
import { nameOfSpace } from '../backend.js';
import { Region } from '../memory/region.js';
import type { Home } from '../memory/storage.js';
import { toDot } from './dot.js';
import { type Wait, waitsOf } from './fences.js';
import type { Cause } from './placement.js';
import type { Schedule } from './schedule.js';
import type { Node, Value } from './splits.js';

export interface PlannedOp {
  readonly op: string;
  /** The name of the op's result. */
  readonly tensor: string;
  readonly cause: Cause;
  /** The op's result takes the memory of an operand. */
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
  /** The split belongs to the last compute that used the same memory, and not to this one. */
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
  /** The size of one slot. */
  readonly bytes: number;
  /** The most slots that this memory may get. */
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

function describeWait({ waiter, backend, memory, ...when }: Wait): PlannedFence {
  const who = waiter === 'host' ? waiter : waiter.name;
  return { waiter: who, backend: backend.name, ...when, memory: nameOf(memory) };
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
  /** The memory for results and copies. Leaves have memory of their own. */
  readonly memory: readonly PlannedMemory[];

  /** @internal */
  constructor({ stages, sizes }: Schedule) {
    const waits = waitsOf(stages);
    this.splits = stages.map(({ split: { backend, copies, nodes } }, i) => ({
      backend: backend.name,
      fences: waits[i]?.map(describeWait) ?? [],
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

  /** Gives the splits and their fences, for Graphviz. */
  toDot(): string {
    return toDot(
      this.splits.map((split, i) => ({ lines: linesOf(split, i), fences: split.fences })),
    );
  }

  toString(): string {
    const memory = this.memory.map(({ name, bytes, slots }) => {
      const ring = slots > 1 ? ` a slot, up to ${slots} slots` : '';
      return `memory: ${name}, ${counted(bytes, 'byte')}${ring}`;
    });
    return [...this.splits.flatMap(linesOf), ...memory].map(printable).join('\n');
  }
}
