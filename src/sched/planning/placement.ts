import { GraphError } from '../../errors.js';
import { product } from '../../numbers.js';
import { type Backend, nameOfSpace } from '../backend.js';
import type { Op, Root } from '../graph.js';
import { Leaf } from '../leaf.js';
import type { Storage } from '../memory/storage.js';
import type { Tensor } from '../tensor.js';
import { backendFor, type Machine } from './machine.js';

/** Why an op runs where it does. */
export type Cause =
  'override' | 'target' | 'weight' | 'offload' | 'neighbour' | 'operands' | 'upgrade';

/** @internal */
export interface Placed {
  readonly backend: Backend;
  readonly cause: Cause;
}

/** @internal The memory of each root that is a leaf, by the root's number. */
export type Storages = readonly (Storage | undefined)[];

/** @internal Every leaf that is not an input counts: a cache is as costly to copy as a weight. */
export function isWeight(root: Tensor): root is Leaf {
  return root instanceof Leaf && !root.isInput;
}

/**
 * Ops that must run on one backend. Usually that is one op; but an op that writes into another's
 * result goes with it, because a write into a copy would be lost.
 */
interface Unit {
  readonly ops: Op[];
  /** The backends that can run all of the unit, in order of priority. */
  candidates: readonly Backend[];
  backend: Backend | undefined;
  cause: Cause | undefined;
}

function assign(unit: Unit, backend: Backend | undefined, cause: Cause): void {
  if (!backend) return;
  unit.backend = backend;
  unit.cause = cause;
}

/** ggml's passes, in its order. Views need none: they are no ops, and share their root's memory. */
class Placer {
  readonly #machine: Machine;
  readonly #storages: Storages;
  readonly #units: Unit[] = [];
  /** The unit that computes each root, by the root's number. */
  readonly #producers: (Unit | undefined)[];

  constructor(machine: Machine, storages: Storages) {
    this.#machine = machine;
    this.#storages = storages;
    this.#producers = new Array(storages.length);
  }

  run(ops: readonly Op[]): Placed[] {
    const inOrder = ops.map((op) => this.#admit(op));
    const reversed = inOrder.toReversed();
    for (const unit of this.#units) if (!unit.backend) this.#seed(unit);
    for (const cpuSpreads of [false, true]) {
      this.#spread(inOrder, cpuSpreads);
      this.#spread(reversed, cpuSpreads);
    }
    for (const unit of this.#units) {
      if (unit.backend) this.#upgrade(unit);
      else this.#placeByOperands(unit);
    }
    return inOrder as Placed[];
  }

  /** Adds an op to its unit, and refuses it if no backend is left that can run the unit. */
  #admit(op: Op): Unit {
    const { backends } = this.#machine;
    const { result, root, override } = op;
    let unit = this.#producers[root.number];
    if (unit) {
      unit.ops.push(op);
    } else {
      unit = { ops: [op], candidates: backends, backend: undefined, cause: undefined };
      this.#units.push(unit);
      if (root.tensor === result) this.#producers[root.number] = unit;
    }

    const chosen = override && backendFor(this.#machine, override);
    const space = this.#storages[root.number]?.space;
    if (!chosen && !space && backends.every((backend) => backend.supports(result))) return unit;

    const { kernel } = result.operation;
    const able = (chosen ? [chosen] : backends).filter((backend) => backend.supports(result));
    if (able.length === 0) {
      const who = chosen ? `${chosen.name} does not support` : 'no backend supports';
      throw new GraphError(`${who} ${kernel} for ${result}`);
    }
    const holders = unit.candidates.filter((backend) => !space || backend.computesOn(space));
    unit.candidates = holders.filter((backend) => able.includes(backend));
    if (unit.candidates.length === 0) {
      const names = (some: readonly Backend[]) => some.map(({ name }) => name).join(' or ');
      const where = space ? `is in ${nameOfSpace(space)}` : `is computed on ${names(holders)}`;
      throw new GraphError(
        `${kernel} writes into ${root.tensor}, which ${where}, and cannot run there: ` +
          `it ${chosen ? 'is set to run' : 'runs only'} on ${names(able)}`,
      );
    }
    if (chosen) assign(unit, chosen, 'override');
    else if (space) assign(unit, unit.candidates[0], 'target');
    return unit;
  }

  #seed(unit: Unit): void {
    const { cpu, offloadRows } = this.#machine;
    for (const { result, operands } of unit.ops) {
      const { kernel } = result.operation;
      const weight = operands.find(({ root }) => isWeight(root.tensor));
      // Rope's frequencies are too small to choose by.
      if (!weight || kernel === 'rope' || kernel === 'rope_neox') continue;
      const { space } = this.#storages[weight.root.number] as Storage;
      const home = unit.candidates.find((backend) => backend.computesOn(space));
      const best = unit.candidates[0];
      // get_rows would upload a whole table to read a few of its rows.
      const mayMove = home === cpu && best !== cpu && kernel !== 'get_rows';
      if (mayMove && product(result.shape.slice(1)) >= offloadRows) assign(unit, best, 'offload');
      else assign(unit, home, 'weight');
      return;
    }
  }

  #spread(units: readonly Unit[], cpuSpreads: boolean): void {
    let current: Backend | undefined;
    for (const unit of units) {
      if (unit.backend) current = unit.backend.isCpu && !cpuSpreads ? undefined : unit.backend;
      else if (current && unit.candidates.includes(current)) assign(unit, current, 'neighbour');
    }
  }

  #placeByOperands(unit: Unit): void {
    const counts = unit.candidates.map(
      (backend) => this.#operandsOf(unit).filter((root) => this.#reads(backend, root)).length,
    );
    assign(unit, unit.candidates[counts.indexOf(Math.max(...counts))], 'operands');
  }

  /** Among backends that all work in host memory, moving to a better one costs no copy. */
  #upgrade(unit: Unit): void {
    if (!unit.backend?.worksInHostMemory) return;
    const best = unit.candidates.find(
      (backend) =>
        backend === unit.backend ||
        (backend.worksInHostMemory &&
          this.#operandsOf(unit).every((root) => this.#reads(backend, root))),
    );
    if (best !== unit.backend) assign(unit, best, 'upgrade');
  }

  #operandsOf({ ops }: Unit): Root[] {
    return ops.flatMap(({ operands }) => operands.map(({ root }) => root));
  }

  /**
   * Whether `backend` can read `root` with no copy. Unlike in ggml an input always counts, or a
   * graph of inputs alone would leave a discrete GPU idle.
   */
  #reads(backend: Backend, { tensor, number }: Root): boolean {
    const storage = this.#storages[number];
    if (storage) return !isWeight(tensor) || backend.computesOn(storage.space);
    const producer = this.#producers[number]?.backend;
    if (!producer) return false;
    return producer.isCpu ? backend.readsPinned : backend.computesOn(producer.memory);
  }
}

/** @internal Where each of the ops runs. */
export function place(machine: Machine, storages: Storages, ops: readonly Op[]): Placed[] {
  return new Placer(machine, storages).run(ops);
}
