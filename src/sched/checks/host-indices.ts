import { entryOf } from '../../maps.js';
import { product } from '../../numbers.js';
import type { Graph } from '../graph.js';
import type { Axes } from '../layout.js';
import { Leaf } from '../leaf.js';
import type { Tensor } from '../tensor.js';

/** An element of a leaf. */
export interface Origin {
  readonly leaf: Leaf;
  readonly position: number;
}

/** The position in its root of the element at these coordinates. */
function positionOf({ layout: { offset, strides } }: Tensor, at: readonly number[]): number {
  return at.reduce((sum, coordinate, axis) => sum + coordinate * (strides[axis] as number), offset);
}

function coordinatesOf(extents: Axes, position: number): number[] {
  return extents.map(
    (extent, axis) => Math.floor(position / product(extents.slice(0, axis))) % extent,
  );
}

/** Follows an element back through `contiguous` and `concat`, which change no value. */
function originOf(tensor: Tensor, index: number, written: ReadonlySet<Tensor>): Origin | undefined {
  let { root } = tensor;
  let position = tensor.layout.offset + index * tensor.layout.strides[0];
  while (!written.has(root)) {
    if (root instanceof Leaf) return { leaf: root, position };
    const { kernel, custom, inputs = [], params: [axis = 0] = [] } = root.operation ?? {};
    if (custom || (kernel !== 'copy' && kernel !== 'concat')) break;
    const at = coordinatesOf(root.layout.extents, position);
    const past = (at[axis] as number) - (inputs[0]?.layout.extents[axis] as number);
    const operand = inputs[past < 0 ? 0 : 1] as Tensor;
    position = positionOf(operand, past < 0 ? at : at.with(axis, past));
    root = operand.root;
  }
  return undefined;
}

/** A vector of row indices, and where each comes from if the host may know it. */
export class HostIndices {
  readonly origins: readonly (Origin | undefined)[];

  constructor(indices: Tensor, written: ReadonlySet<Tensor>) {
    const [length] = indices.layout.extents;
    this.origins = Array.from({ length }, (_, i) => originOf(indices, i, written));
  }

  /** Gives the indices as they are now. One that a device computes is `undefined`. */
  values(): (number | undefined)[] {
    let last: Leaf | undefined;
    let elements: Int32Array | undefined;
    return this.origins.map((origin) => {
      if (!origin) return undefined;
      if (origin.leaf !== last) elements = origin.leaf.knownIndices?.elements;
      last = origin.leaf;
      return elements?.[origin.position];
    });
  }
}

/** The indices of one graph. Every layer of a model has the same, so they are shared. */
export class GraphIndices {
  /** The roots that the graph's ops write into. */
  readonly written: ReadonlySet<Tensor>;
  readonly #byRoot = new Map<Tensor, Map<string, HostIndices>>();

  constructor(graph: Graph) {
    const written = new Set<Tensor>();
    for (const { result } of graph.ops) if (result.root !== result) written.add(result.root);
    this.written = written;
  }

  of(indices: Tensor): HostIndices {
    const { offset, extents, strides } = indices.layout;
    const byLayout = entryOf(this.#byRoot, indices.root, () => new Map());
    const key = `${offset} ${extents[0]} ${strides[0]}`;
    return entryOf(byLayout, key, () => new HostIndices(indices, this.written));
  }
}
