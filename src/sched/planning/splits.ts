import { isOnHost } from '../../device/buffer-type.js';
import type { Backend } from '../backend.js';
import type { Op, Operand, Root } from '../graph.js';
import type { Region, Workspace } from '../memory/region.js';
import type { Home } from '../memory/storage.js';
import type { OpResult, Tensor } from '../tensor.js';
import type { Machine } from './machine.js';
import { isWeight, type Placed, type Storages } from './placement.js';

/** A root's bytes in one place: the root itself, or a copy of part of it. */
export interface Value {
  readonly root: Tensor;
  home: Home;
  /** The part of the root that it holds. */
  begin: number;
  end: number;
  /** The place of `begin` in the value's home, which `assignOffsets` sets. */
  offset: number;
  /** The value's copies that are still up to date. */
  copies: Map<Region, Value> | undefined;
  /** The last job that needs the value. An output has none, because it outlives them all. */
  lastUser: Copy | Node | undefined;
}

function valueIn(home: Home, { root, span: { begin, end } }: Tensor): Value {
  return { root, home, begin, end, offset: 0, copies: undefined, lastUser: undefined };
}

export interface Copy {
  /** The backend whose stream runs it. */
  readonly by: Backend;
  readonly from: Value;
  readonly to: Value;
}

export interface Node extends Placed {
  readonly result: OpResult;
  readonly operands: readonly Operand[];
  /** Each operand has one input. */
  readonly inputs: readonly Value[];
  readonly output: Value;
}

/** Ops that one backend runs as one submit, after the copies that they need. */
export interface Split {
  readonly backend: Backend;
  readonly copies: Copy[];
  readonly nodes: Node[];
}

class Splitter {
  readonly splits: Split[] = [];
  readonly originals: (Value | undefined)[];
  readonly #machine: Machine;
  readonly #storages: Storages;
  readonly #cpuArena: Region;
  #last: { split: Split; workspace: Workspace } | undefined;

  constructor(machine: Machine, storages: Storages) {
    this.originals = new Array(storages.length);
    this.#machine = machine;
    this.#storages = storages;
    this.#cpuArena = machine.workspaceOf(machine.cpu).arena;
  }

  add({ result, root, operands }: Op, { backend, cause }: Placed): void {
    // A split's copies all live at once. Ending it here lets the next weight reuse their memory.
    const isFull =
      this.#last?.split.copies.length &&
      operands.some((operand) => this.#isForeignWeight(operand.root, backend));
    if (this.#last?.split.backend !== backend || isFull) {
      const workspace = this.#machine.workspaceOf(backend);
      this.#last = { split: { backend, copies: [], nodes: [] }, workspace };
      this.splits.push(this.#last.split);
    }
    const { split, workspace } = this.#last;
    const inputs = operands.map((operand) => this.#bring(operand, split, workspace));
    const output = this.#originalOf(root, workspace);
    output.copies = undefined; // If the op writes into an older tensor, they are now stale.
    split.nodes.push({ backend, cause, result, operands, inputs, output });
  }

  #originalOf({ tensor, number }: Root, { arena }: Workspace): Value {
    this.originals[number] ??= valueIn(this.#storages[number] ?? arena, tensor);
    return this.originals[number];
  }

  #isForeignWeight({ tensor, number }: Root, backend: Backend): boolean {
    return isWeight(tensor) && !backend.computesOn((this.#storages[number] as Home).space);
  }

  /** Where the split's backend finds `tensor`, after as many copies as that takes. */
  #bring({ tensor, root }: Operand, { backend, copies }: Split, workspace: Workspace): Value {
    let value = this.#originalOf(root, workspace);
    // The CPU can write anywhere. So its result goes straight to where the device can get at it,
    // in a ring, and the next compute need not wait for the device to have read it.
    if (!backend.isCpu && value.home === this.#cpuArena) value.home = workspace.exchange;
    while (!backend.computesOn(value.home.space)) {
      const [by, home] = this.#nextHop(value, backend);
      value.copies ??= new Map();
      let copy = value.copies.get(home);
      if (!copy) {
        copy = valueIn(home, tensor);
        value.copies.set(home, copy);
        copies.push({ by, from: value, to: copy });
      }
      // Nothing has written the root since the copy's place in the order, so it can take in more.
      copy.begin = Math.min(copy.begin, tensor.span.begin);
      copy.end = Math.max(copy.end, tensor.span.end);
      value = copy;
    }
    return value;
  }

  /**
   * Who copies a value one job closer to `target`, and where to. Device memory is copied by its own
   * stream, so that reusing it afterwards needs no fence.
   */
  #nextHop({ home: { space } }: Value, target: Backend): [Backend, Region] {
    const machine = this.#machine;
    const { arena, exchange, inbox } = machine.workspaceOf(target);
    if (isOnHost(space.type))
      return target.canCopy(space) ? [target, arena] : [machine.cpu, exchange];
    const { owner } = space;
    return [owner, owner.isPeerOf(target) ? inbox : machine.workspaceOf(owner).exchange];
  }
}

/** Cuts placed ops into splits. `originals` has the value of each root, by its number. */
export function split(
  machine: Machine,
  storages: Storages,
  ops: readonly Op[],
  places: readonly Placed[],
): { splits: readonly Split[]; originals: readonly (Value | undefined)[] } {
  const splitter = new Splitter(machine, storages);
  for (let i = 0; i < ops.length; i++) splitter.add(ops[i] as Op, places[i] as Placed);
  return splitter;
}
