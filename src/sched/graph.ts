import { CyclicGraphError, GraphError } from '../errors.js';
import { requireInstance } from '../validate.js';
import { type BackendChoice, isOpResult, type OpResult, Tensor } from './tensor.js';

let lastWalk = 0;
/** This is the place of a tensor whose dependencies are still being visited. */
const onPath = -1;

/**
 * Puts dependencies first, and gives each tensor its place. It does not recurse, because a graph can
 * be deeper than the call stack.
 */
function inOrder(outputs: readonly Tensor[], walk: number): Tensor[] {
  const ordered: Tensor[] = [];
  // For each tensor on the path, `looked` has how many of its dependencies have been visited.
  const [path, looked]: [Tensor[], number[]] = [[], []];
  const visit = (tensor: Tensor): void => {
    const place = tensor.placeIn(walk);
    if (place === onPath) {
      const names = [...path.slice(path.indexOf(tensor)), tensor].map(({ name }) => `'${name}'`);
      throw new CyclicGraphError(`the graph has a cycle: ${names.join(' needs ')}`);
    }
    if (place !== undefined) return;
    tensor.setPlace(walk, onPath);
    path.push(tensor);
    looked.push(0);
  };
  for (const output of outputs) {
    for (visit(output); path.length > 0; ) {
      const top = path.length - 1;
      const tensor = path[top] as Tensor;
      const { dependencies } = tensor;
      const next = (looked[top] as number)++;
      if (next < dependencies.length) {
        visit(dependencies[next] as Tensor);
      } else {
        path.pop();
        looked.pop();
        tensor.setPlace(walk, ordered.length);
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
  readonly roots: readonly Root[];
  /** @internal */
  readonly outputOperands: readonly Operand[];
  /** @internal */
  readonly ops: readonly Op[];
  readonly #outputs: ReadonlySet<Tensor>;

  constructor(outputs: readonly Tensor[]) {
    requireInstance('the outputs', outputs, Array);
    this.outputs = Object.freeze([...outputs]);
    if (outputs.length === 0) throw new GraphError('a graph needs at least one output');
    for (const output of this.outputs) requireInstance('an output', output, Tensor);
    this.#outputs = new Set(this.outputs);
    const walk = ++lastWalk;
    const tensors = inOrder(this.outputs, walk);
    const roots: Root[] = [];
    const ops: Op[] = [];
    const byPlace: Operand[] = [];
    const operandOf = (tensor: Tensor): Operand =>
      byPlace[tensor.placeIn(walk) as number] as Operand;
    for (const tensor of tensors) {
      const isRoot = tensor.root === tensor;
      const root = isRoot ? { tensor, number: roots.length } : operandOf(tensor.root).root;
      if (isRoot) roots.push(root);
      byPlace.push({ tensor, root });
      if (!isOpResult(tensor)) continue;
      const operands = tensor.operation.inputs.map(operandOf);
      ops.push({ result: tensor, root, operands, override: tensor.override });
    }
    this.outputOperands = this.outputs.map(operandOf);
    this.tensors = tensors;
    this.roots = roots;
    this.ops = ops;
    Object.freeze(this);
  }

  /** @internal */
  isOutput(tensor: Tensor): boolean {
    return this.#outputs.has(tensor);
  }
}
