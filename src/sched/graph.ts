import { CyclicGraphError, GraphError } from '../errors.js';
import { requireInstance } from '../validate.js';
import { type BackendChoice, isOpResult, type OpResult, Tensor } from './tensor.js';

/** Dependencies first. Iterative, because a graph can be deeper than the call stack. */
function inOrder(outputs: readonly Tensor[]): Tensor[] {
  const ordered: Tensor[] = [];
  const isDone = new Map<Tensor, boolean>();
  // For each tensor on the path, `looked` has how many of its dependencies have been visited.
  const [path, looked]: [Tensor[], number[]] = [[], []];
  const visit = (tensor: Tensor): void => {
    const state = isDone.get(tensor);
    if (state === false) {
      const names = [...path.slice(path.indexOf(tensor)), tensor].map(({ name }) => `'${name}'`);
      throw new CyclicGraphError(`the graph has a cycle: ${names.join(' needs ')}`);
    }
    if (state) return;
    isDone.set(tensor, false);
    path.push(tensor);
    looked.push(0);
  };
  for (const output of outputs) {
    for (visit(output); path.length > 0; ) {
      const top = path.length - 1;
      const tensor = path[top] as Tensor;
      const next = tensor.dependencies[(looked[top] as number)++];
      if (next) {
        visit(next);
      } else {
        path.pop();
        looked.pop();
        isDone.set(tensor, true);
        ordered.push(tensor);
      }
    }
  }
  return ordered;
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
    const tensors = inOrder(this.outputs);
    const roots = new Map<Tensor, Root>();
    const ops: Op[] = [];
    const rootOf = ({ root }: Tensor): Root => roots.get(root) as Root;
    for (const tensor of tensors) {
      if (tensor.root === tensor) roots.set(tensor, { tensor, number: roots.size });
      if (!isOpResult(tensor)) continue;
      const { inputs } = tensor.operation;
      const operands: Operand[] = [];
      for (let i = 0; i < inputs.length; i++)
        operands.push({ tensor: inputs[i] as Tensor, root: rootOf(inputs[i] as Tensor) });
      ops.push({ result: tensor, root: rootOf(tensor), operands, override: tensor.override });
    }
    this.tensors = Object.freeze(tensors);
    this.roots = roots;
    this.ops = ops;
    Object.freeze(this);
  }

  /** @internal */
  isOutput(tensor: Tensor): boolean {
    return this.#outputs.has(tensor);
  }
}
