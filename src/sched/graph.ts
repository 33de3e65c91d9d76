import { CyclicGraphError, GraphError } from '../errors.js';
import { requireInstance } from '../validate.js';
import { type BackendChoice, isOpResult, type OpResult, Tensor } from './tensor.js';

/** Dependencies first. Iterative, because a graph can be deeper than the call stack. */
function inOrder(outputs: readonly Tensor[]): Tensor[] {
  const done = new Set<Tensor>();
  const onPath = new Set<Tensor>();
  const path = [{ tensor: undefined as Tensor | undefined, rest: outputs.values() }];
  for (let step = path.at(-1); step; step = path.at(-1)) {
    const next: Tensor | undefined = step.rest.next().value;
    if (!next) {
      path.pop();
      if (step.tensor && onPath.delete(step.tensor)) done.add(step.tensor);
    } else if (onPath.has(next)) {
      const chain = [...onPath];
      const names = [...chain.slice(chain.indexOf(next)), next].map(({ name }) => `'${name}'`);
      throw new CyclicGraphError(`the graph has a cycle: ${names.join(' needs ')}`);
    } else if (!done.has(next)) {
      onPath.add(next);
      path.push({ tensor: next, rest: next.dependencies.values() });
    }
  }
  return [...done];
}

/** @internal A tensor that owns memory. Its number lets the planner use arrays and not maps. */
export interface Root {
  readonly tensor: Tensor;
  readonly number: number;
}

/** @internal */
export interface Operand {
  readonly tensor: Tensor;
  readonly root: Root;
}

/** @internal */
export interface Op {
  readonly result: OpResult;
  readonly root: Root;
  readonly operands: readonly Operand[];
  /** The tensor's choice of backend, as it was when the graph was built. */
  readonly override: BackendChoice | undefined;
}

/** The ops that some outputs need, in order. Build it once and compute it many times. */
export class Graph {
  /** The tensors flagged as outputs. Only these can be read after a compute. */
  readonly outputs: readonly Tensor[];
  /** @internal Every tensor involved, dependencies first. */
  readonly tensors: readonly Tensor[];
  /** @internal The roots are in the order of their numbers. */
  readonly roots: ReadonlyMap<Tensor, Root>;
  /** @internal */
  readonly ops: readonly Op[];
  readonly #outputs: ReadonlySet<Tensor>;

  constructor(outputs: readonly Tensor[]) {
    requireInstance('the outputs', outputs, Array);
    this.outputs = Object.freeze([...outputs]);
    if (outputs.length === 0) throw new GraphError('a graph needs at least one output');
    for (const output of this.outputs) requireInstance('an output', output, Tensor);
    this.#outputs = new Set(this.outputs);
    this.tensors = Object.freeze(inOrder(this.outputs));
    const roots = new Map<Tensor, Root>();
    const ops: Op[] = [];
    const rootOf = ({ root }: Tensor): Root => roots.get(root) as Root;
    for (const tensor of this.tensors) {
      if (tensor.root === tensor) roots.set(tensor, { tensor, number: roots.size });
      if (!isOpResult(tensor)) continue;
      const operands = [...tensor.operation.inputs].map((input) => ({
        tensor: input,
        root: rootOf(input),
      }));
      ops.push({ result: tensor, root: rootOf(tensor), operands, override: tensor.override });
    }
    this.roots = roots;
    this.ops = ops;
    Object.freeze(this);
  }

  /** @internal */
  isOutput(tensor: Tensor): boolean {
    return this.#outputs.has(tensor);
  }
}
