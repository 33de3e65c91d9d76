import { isOnHost } from '../../device/buffer.js';
import type { Backend } from '../backend.js';
import { byteSpanOf } from '../kernel-call.js';
import { byteSize } from '../layout.js';
import { Leaf } from '../leaf.js';
import type { Region } from '../memory/region.js';
import type { Home } from '../memory/storage.js';
import type { Tensor } from '../tensor.js';
import type { Machine } from './machine.js';
import { isWeight, type Placed } from './placement.js';

/** @internal A root's bytes in one place: the root itself, or a copy of part of it. */
export interface Value {
  readonly root: Tensor;
  home: Home;
  /** The part of the root that it holds. */
  begin: number;
  end: number;
  /** Where `begin` is in its home. The allocator sets it. */
  offset: number;
  /** Its copies that are still up to date. */
  copies?: Map<Region, Value>;
}

/** @internal */
export interface Copy {
  /** The backend whose stream runs it. */
  readonly by: Backend;
  readonly from: Value;
  readonly to: Value;
}

/** @internal */
export interface Node extends Placed {
  /** One for each of the op's inputs. */
  readonly inputs: readonly Value[];
  readonly output: Value;
}

/** @internal Ops that one backend runs as one submit, after the copies that they need. */
export interface Split {
  readonly backend: Backend;
  readonly copies: Copy[];
  readonly nodes: Node[];
}

class Splitter {
  readonly splits: Split[] = [];
  readonly originals = new Map<Tensor, Value>();
  readonly #machine: Machine;

  constructor(machine: Machine) {
    this.#machine = machine;
  }

  add(placed: Placed): void {
    const { result, backend } = placed;
    const { inputs } = result.operation;
    let split = this.splits.at(-1);
    // A split's copies all live at once. Ending it here lets the next weight reuse their memory.
    const isFull =
      split?.copies.length && inputs.some((input) => this.#isForeignWeight(input, backend));
    if (split?.backend !== backend || isFull) {
      split = { backend, copies: [], nodes: [] };
      this.splits.push(split);
    }
    const values = inputs.map((input) => this.#bring(input, split));
    const output = this.#originalOf(result.root, backend);
    output.copies = undefined; // If the op writes into an older tensor, they are now stale.
    split.nodes.push({ ...placed, inputs: values, output });
  }

  #originalOf(root: Tensor, producer: Backend): Value {
    let value = this.originals.get(root);
    if (!value) {
      const machine = this.#machine;
      const home =
        root instanceof Leaf ? machine.storageOf(root) : machine.workspaceOf(producer).arena;
      value = { root, home, begin: 0, end: byteSize(root.type, root.shape), offset: 0 };
      this.originals.set(root, value);
    }
    return value;
  }

  #isForeignWeight({ root }: Tensor, backend: Backend): boolean {
    return isWeight(root) && !backend.computesOn(this.#machine.storageOf(root).space);
  }

  /** Where the split's backend finds `tensor`, after as many copies as that takes. */
  #bring(tensor: Tensor, { backend, copies }: Split): Value {
    const machine = this.#machine;
    const { root } = tensor;
    let value = this.#originalOf(root, backend);
    // The CPU can write anywhere. So its result goes straight to where the device can get at it,
    // in a ring, and the next compute need not wait for the device to have read it.
    if (!backend.isCpu && value.home === machine.workspaceOf(machine.cpu).arena) {
      value.home = machine.workspaceOf(backend).exchange;
    }
    const { begin, end } = byteSpanOf(tensor);
    while (!backend.computesOn(value.home.space)) {
      const [by, home] = this.#nextHop(value, backend);
      value.copies ??= new Map();
      let copy = value.copies.get(home);
      if (!copy) {
        copy = { root, home, begin, end, offset: 0 };
        value.copies.set(home, copy);
        copies.push({ by, from: value, to: copy });
      }
      // Nothing has written the root since the copy's place in the order, so it can take in more.
      copy.begin = Math.min(copy.begin, begin);
      copy.end = Math.max(copy.end, end);
      value = copy;
    }
    return value;
  }

  /**
   * Who copies a value one step closer to `target`, and where to. Device memory is copied by its own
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

/** @internal Cuts placed ops into splits. `originals` has the value of each root that they use. */
export function split(
  machine: Machine,
  ops: readonly Placed[],
): { splits: readonly Split[]; originals: ReadonlyMap<Tensor, Value> } {
  const splitter = new Splitter(machine);
  for (const placed of ops) splitter.add(placed);
  return splitter;
}
