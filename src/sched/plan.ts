import type { DeviceBuffer } from '../device/buffer.js';
import type { Context } from '../device/context.js';
import { elementSize } from '../device/elements.js';
import type { CustomKernel } from '../device/kernels/source.js';
import { type Launch, type Operand, Program } from '../device/program.js';
import { Allocator } from './allocator.js';
import type { Graph } from './graph.js';
import { byteSize, type Layout, product } from './layout.js';
import { Leaf } from './leaf.js';
import type { Operation, Tensor } from './tensor.js';

/** Enough for a few inputs that move round their rings at different rates. */
const programsKept = 16;

/** The memory that one compute runs on. */
export interface Binding {
  arena: DeviceBuffer;
  leaves: ReadonlyMap<Tensor, DeviceBuffer>;
}

interface Step {
  result: Tensor;
  operation: Operation;
}

function labelOf(tensor: Tensor): string {
  const { name, root } = tensor;
  return name.startsWith(root.name) ? name : `${name} (view of ${root.name})`;
}

/** What a graph needs in order to run, worked out once. */
export class Plan {
  readonly leaves: readonly Leaf[];
  /** The device memory for all that is not a leaf. */
  readonly arenaSize: number;
  /** The users' kernels that it needs, and `undefined` for the built-in ones. */
  readonly kernels: ReadonlySet<CustomKernel | undefined>;
  readonly #steps: Step[];
  readonly #offsets = new Map<Tensor, number>();
  readonly #programs = new Map<string, Program>();

  constructor(graph: Graph) {
    this.leaves = graph.tensors.filter((tensor) => tensor instanceof Leaf);
    this.#steps = graph.tensors.flatMap((result) =>
      result.operation ? [{ result, operation: result.operation }] : [],
    );
    this.kernels = new Set(this.#steps.map(({ operation }) => operation.custom));
    this.arenaSize = this.#place(graph.outputs);
  }

  /** Where a root starts in its buffer: the arena, or for a leaf its own. */
  offsetOf(root: Tensor): number {
    return this.#offsets.get(root) ?? 0;
  }

  /** Keyed by every buffer that it addresses, so that no program replays a slot that has moved. */
  programFor(context: Context, binding: Binding): Program {
    const key = [binding.arena, ...binding.leaves.values()].map(({ serial }) => serial).join();
    let program = this.#programs.get(key);
    if (!program) {
      if (this.#programs.size === programsKept) this.#programs.clear();
      program = new Program(
        context,
        this.#steps.map((step) => this.#launch(step, binding)),
      );
      this.#programs.set(key, program);
    }
    return program;
  }

  #place(outputs: readonly Tensor[]): number {
    // A view keeps its root alive, and an output lives on after the graph.
    const lastUser = new Map<Tensor, Step>();
    const rootsOf = ({ result, operation }: Step): Set<Tensor> =>
      new Set(
        [result, ...operation.inputs].map(({ root }) => root).filter((root) => root.computed),
      );
    for (const step of this.#steps) for (const root of rootsOf(step)) lastUser.set(root, step);
    for (const output of outputs) lastUser.delete(output.root);

    const allocator = new Allocator();
    for (const step of this.#steps) {
      const { result } = step;
      if (result.root === result) {
        this.#offsets.set(result, allocator.allocate(byteSize(result.type, result.shape)));
      }
      for (const root of rootsOf(step)) {
        if (lastUser.get(root) !== step) continue;
        allocator.release(this.offsetOf(root), byteSize(root.type, root.shape));
      }
    }
    return allocator.peak;
  }

  #launch({ result, operation }: Step, binding: Binding): Launch {
    const { kernel, custom, inputs, indexed, params = [] } = operation;
    const {
      reads = inputs,
      writes = [result.layout],
      items = product(result.shape.slice(1)),
    } = operation;
    const isIndexed = (tensor: Tensor): boolean =>
      indexed === 'all' ||
      (indexed === 'result' && tensor === result) ||
      (indexed === 'first input' && tensor === inputs[0]);
    const operand = (
      tensor: Tensor,
      { offset, extents, strides }: Layout = tensor.layout,
    ): Operand => ({
      buffer: binding.leaves.get(tensor.root) ?? binding.arena,
      offset: this.offsetOf(tensor.root) + offset * elementSize(tensor.type),
      type: tensor.type,
      shape: extents,
      strides: strides.map((stride) => stride * elementSize(tensor.type)),
      label: labelOf(tensor),
      indexed: isIndexed(tensor),
    });
    return {
      kernel,
      custom,
      items,
      params,
      inputs: inputs.map((input) => operand(input)),
      output: operand(result),
      reads: reads.map((part) => operand(part)),
      writes: writes.map((part) => operand(result, part)),
    };
  }
}
