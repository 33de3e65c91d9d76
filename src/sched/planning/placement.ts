import { GraphError } from '../../errors.js';
import { type Backend, nameOfSpace } from '../backend.js';
import type { Graph } from '../graph.js';
import { product } from '../layout.js';
import { Leaf } from '../leaf.js';
import { isOpResult, type OpResult, type Tensor } from '../tensor.js';
import { backendFor, type Machine } from './machine.js';

/** Why an op runs where it does. */
export type Cause =
  'override' | 'target' | 'weight' | 'offload' | 'neighbour' | 'operands' | 'upgrade';

/** @internal */
export interface Placed {
  readonly result: OpResult;
  readonly backend: Backend;
  readonly cause: Cause;
}

/** @internal Every leaf that is not an input counts: a cache is as costly to copy as a weight. */
export function isWeight(root: Tensor): root is Leaf {
  return root instanceof Leaf && !root.isInput;
}

/**
 * Ops that must run on one backend. Usually that is one op; but an op that writes into another's
 * result goes with it, because a write into a copy would be lost.
 */
interface Unit {
  readonly ops: OpResult[];
  /** Those that can run all of it, in order of priority. */
  candidates: readonly Backend[];
  backend?: Backend;
  cause?: Cause;
}

function assign(unit: Unit, backend: Backend | undefined, cause: Cause): void {
  if (backend) Object.assign(unit, { backend, cause });
}

function describe(op: OpResult): string {
  return `${op.operation.kernel} for ${op}`;
}

/** ggml's passes, in its order. Views need none: they are no ops, and share their root's memory. */
class Placement {
  readonly #machine: Machine;
  readonly #graph: Graph;
  readonly #units = new Map<Tensor, Unit>();

  constructor(machine: Machine, graph: Graph) {
    this.#machine = machine;
    this.#graph = graph;
  }

  run(): Placed[] {
    const ops = this.#graph.tensors.filter(isOpResult);
    const inOrder = ops.map((op) => this.#admit(op));
    const units = new Set(inOrder);
    for (const unit of units) if (!unit.backend) this.#seed(unit);
    for (const cpuSpreads of [false, true]) {
      this.#spread(inOrder, cpuSpreads);
      this.#spread(inOrder.toReversed(), cpuSpreads);
    }
    for (const unit of units) {
      if (unit.backend) this.#upgrade(unit);
      else this.#placeByOperands(unit);
    }
    return ops.map((result) => {
      const { backend, cause } = this.#units.get(result) as Required<Unit>;
      return { result, backend, cause };
    });
  }

  /** Adds an op to its unit, and refuses it if no backend is left that can run the unit. */
  #admit(op: OpResult): Unit {
    const { backends } = this.#machine;
    const { root } = op;
    const unit: Unit = this.#units.get(root) ?? { ops: [], candidates: backends };
    unit.ops.push(op);
    this.#units.set(op, unit);

    const choice = this.#graph.overrides.get(op);
    const chosen = choice && backendFor(this.#machine, choice);
    const able = (chosen ? [chosen] : backends).filter((backend) => backend.supports(op));
    if (able.length === 0) {
      const who = chosen ? `${chosen.name} does not support` : 'no backend supports';
      throw new GraphError(`${who} ${describe(op)}`);
    }
    const space = root instanceof Leaf ? this.#machine.storageOf(root).space : undefined;
    const holders = unit.candidates.filter((backend) => !space || backend.computesOn(space));
    unit.candidates = holders.filter((backend) => able.includes(backend));
    if (unit.candidates.length === 0) {
      const names = (some: readonly Backend[]) => some.map(({ name }) => name).join(' or ');
      const where = space ? `is in ${nameOfSpace(space)}` : `is computed on ${names(holders)}`;
      throw new GraphError(
        `${op.operation.kernel} writes into ${root}, which ${where}, and cannot run there: ` +
          `it ${chosen ? 'is set to run' : 'runs only'} on ${names(able)}`,
      );
    }
    if (chosen) assign(unit, chosen, 'override');
    else if (space) assign(unit, unit.candidates[0], 'target');
    return unit;
  }

  #seed(unit: Unit): void {
    const { cpu, offloadRows } = this.#machine;
    // Rope's frequencies are too small to choose by.
    const ops = unit.ops.filter(({ operation }) => operation.kernel !== 'rope');
    for (const op of ops) {
      const weight = op.operation.inputs.map(({ root }) => root).find(isWeight);
      if (!weight) continue;
      const { space } = this.#machine.storageOf(weight);
      const home = unit.candidates.find((backend) => backend.computesOn(space));
      const [best] = unit.candidates;
      // get_rows would upload a whole table to read a few of its rows.
      const isLarge =
        op.operation.kernel !== 'get_rows' && product(op.shape.slice(1)) >= offloadRows;
      if (home === cpu && best !== cpu && isLarge) assign(unit, best, 'offload');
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

  #operandsOf({ ops }: Unit): Tensor[] {
    return ops.flatMap(({ operation }) => operation.inputs.map(({ root }) => root));
  }

  /**
   * Whether `backend` can read `root` with no copy. Unlike in ggml an input always counts, or a
   * graph of inputs alone would leave a discrete GPU idle.
   */
  #reads(backend: Backend, root: Tensor): boolean {
    if (root instanceof Leaf) {
      return root.isInput || backend.computesOn(this.#machine.storageOf(root).space);
    }
    const producer = this.#units.get(root)?.backend;
    if (!producer) return false;
    return producer.isCpu ? backend.readsPinned : backend.computesOn(producer.memory);
  }
}

/** @internal Gives each op of a graph its backend, in the order in which they run. */
export function place(machine: Machine, graph: Graph): Placed[] {
  return new Placement(machine, graph).run();
}
