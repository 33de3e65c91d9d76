import { type BackendChoice, Graph, ops, type Tensor } from '../index.js';
import { kernelCallOf } from '../sched/kernel-call.js';
import { Leaf } from '../sched/leaf.js';
import { isOpResult, type OpResult } from '../sched/tensor.js';
import { type OpRecipe, pick } from './case.js';

/** The tensors that a case's graphs are built on. */
export interface Leaves {
  /** Rows of a weight, with repeats. */
  readonly tokens: Leaf<'i32'>;
  /** Each token's own row of a weight. */
  readonly rows: Leaf<'i32'>;
  /** The shape is `[width, chunk size]`. */
  readonly features: Leaf<'f32'>;
  /** The shape is `[width]`. */
  readonly gain: Leaf<'f32'>;
  /** Each has at least `width` rows, and one for every token. */
  readonly weights: Leaf[];
}

interface Operands {
  a: Tensor;
  b: Tensor;
  weight: Tensor;
  tokens: Tensor;
  rows: Tensor;
  gain: Tensor;
  /** Applies the recipe's choice of backend. */
  on(op: Tensor): Tensor;
}

function canRun(site: BackendChoice, op: Tensor): boolean {
  if (site === 'cpu' || !isOpResult(op)) return true;
  return site.adapter.supports(op.operation, () => kernelCallOf(op, (_, layout) => layout));
}

const dense = (x: Tensor): Tensor => (x.isDense ? x : ops.contiguous(x));
const firstRows = (x: Tensor, count = 1): Tensor => ops.slice(x, 1, 0, count);

function turned({ a, rows, gain, on }: Operands, mode: 'normal' | 'neox'): Tensor {
  const [width = 2, count = 1] = a.shape;
  const heads = ops.reshape(dense(a), [width, 1, count]);
  const frequencies = ops.slice(gain, 0, 0, width / 2);
  return ops.reshape(on(ops.rope(heads, rows, frequencies, { mode })), a.shape);
}

const builders: Record<OpRecipe['kind'], (operands: Operands) => Tensor> = {
  scale: ({ a, on }) => on(ops.scale(a, 0.75)),
  embed: ({ weight, tokens, on }) => on(ops.getRows(weight, tokens)),
  project: ({ weight, a, on }) => on(ops.mulMat(firstRows(weight, a.shape[0]), a)),
  add: ({ a, b, on }) => on(ops.add(a, b)),
  mul: ({ a, b, on }) => on(ops.mul(a, b)),
  gain: ({ a, gain, on }) => on(ops.mul(a, gain)),
  'add row': ({ a, b, on }) => on(ops.add(a, firstRows(b))),
  silu: ({ a, on }) => on(ops.silu(a)),
  'rms norm': ({ a, on }) => on(ops.rmsNorm(a, 1e-5)),
  softmax: ({ a, on }) => on(ops.softMax(a)),
  rope: (operands) => turned(operands, 'normal'),
  'neox rope': (operands) => turned(operands, 'neox'),
  gelu: ({ a, on }) => on(ops.gelu(a)),
  'layer norm': ({ a, on }) => on(ops.layerNorm(a, 1e-5)),
  // With one token, the second part is empty.
  rejoin: ({ a, b, on }) => {
    const rest = ops.silu(ops.slice(b, 1, 1, b.shape[1] ?? 1));
    return on(ops.concat(ops.scale(firstRows(a), 2), rest, 1));
  },
  choose: ({ a, weight, on }) => ops.getRows(weight, on(ops.argmax(a))),
  transposed: ({ a, on }) => ops.transpose(on(ops.contiguous(ops.transpose(a)))),
  attend: ({ weight, a, b, rows, on }) => {
    // One op must not move rows within a tensor.
    const cache = ops.setRows(weight, a.root === weight ? ops.contiguous(a) : a, rows);
    const scores = on(ops.softMax(ops.mulMat(cache, b)));
    return on(ops.mulMat(ops.contiguous(ops.transpose(cache)), scores));
  },
  recall: ({ weight, rows, on }) => on(ops.getRows(weight, rows)),
  store: ({ weight, a, on }) => on(ops.copy(ops.rmsNorm(a, 1e-5), firstRows(weight, a.shape[1]))),
  overwrite: ({ a, b, on }) => {
    const isInput = b.root instanceof Leaf && b.root.isInput;
    return on(ops.copy(a, isInput ? ops.silu(b) : b));
  },
};

/** Recipes meet on weights by chance. This declares the order in which they would run anyway. */
function orderedOnWeights(outputs: readonly Tensor[]): Graph {
  const earlier: OpResult[] = [];
  const reads = ({ operation }: OpResult, root: Tensor) =>
    operation.inputs.some((input) => input.root === root);
  const meets = ({ root }: OpResult, other: OpResult) =>
    root instanceof Leaf && (other.root === root || reads(other, root));
  for (const { result } of new Graph(outputs).ops) {
    result.after(...earlier.filter((other) => meets(result, other) || meets(other, result)));
    earlier.push(result);
  }
  return new Graph(outputs);
}

/** The graph of a chunk of `length` tokens. A short one reaches its inputs through views. */
export function buildGraph(
  recipes: readonly OpRecipe[],
  leaves: Leaves,
  sites: readonly BackendChoice[],
  length: number,
): Graph {
  const front = (input: Tensor): Tensor =>
    input.shape.at(-1) === length ? input : ops.slice(input, input.shape.length - 1, 0, length);
  const shared = { tokens: front(leaves.tokens), rows: front(leaves.rows), gain: leaves.gain };
  const values = [front(leaves.features)];
  const flagged = recipes.map((recipe) => {
    const on = (op: Tensor): Tensor => {
      const site = recipe.on === null ? undefined : pick(sites, recipe.on);
      return site && canRun(site, op) ? op.on(site) : op;
    };
    const [a, b] = [pick(values, recipe.a), pick(values, recipe.b)];
    const weight = pick(leaves.weights, recipe.weight);
    const value = builders[recipe.kind]({ ...shared, a, b, weight, on });
    values.unshift(value);
    return { value, output: recipe.output };
  });
  const used = new Set(flagged.flatMap(({ value }) => new Graph([value]).tensors.slice(0, -1)));
  return orderedOnWeights(
    flagged
      .filter(({ value, output }) => output || !used.has(value))
      .map(({ value }) => dense(value)),
  );
}

/** Whether an op writes into another tensor, and its backend is not free to follow. */
export function mayBeRefused(graph: Graph, sites: readonly BackendChoice[]): boolean {
  const overridden = new Set<Tensor>(graph.ops.filter((op) => op.override).map((op) => op.result));
  return graph.ops.some(
    ({ result }) =>
      result.root !== result &&
      (overridden.has(result) ||
        overridden.has(result.root) ||
        sites.some((site) => !canRun(site, result))),
  );
}
