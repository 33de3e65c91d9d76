import { addon, type NativeOperand } from '../addon.js';
import { elementTypes } from '../device/elements.js';
import type { KernelCall } from '../device/runtime.js';
import type { DriverOperand, Graph, Tensor } from '../index.js';
import { byteSpanOf, kernelCallOf } from '../sched/kernel-call.js';
import { byteSize } from '../sched/layout.js';
import { isOpResult } from '../sched/tensor.js';

/** @internal Runs a built-in kernel on plain arrays, here and now. */
export function runKernel(call: KernelCall<DriverOperand<Uint8Array>>): void {
  const operand = (described: DriverOperand<Uint8Array>): NativeOperand<Uint8Array> => ({
    ...described,
    type: elementTypes.indexOf(described.type),
  });
  addon().runKernel({ ...call, inputs: call.inputs.map(operand), output: operand(call.output) });
}

/**
 * The reference: one op at a time, each tensor in an array of its own. It shares the kernels with
 * the scheduler, so that results are equal bit for bit, and none of its planning, memory or streams.
 *
 * @internal
 */
export class Sequential {
  readonly #memory = new WeakMap<Tensor, Uint8Array>();

  write(leaf: Tensor, byteOffset: number, bytes: Uint8Array): void {
    this.#bytesOf(leaf).set(bytes, byteOffset);
  }

  compute(graph: Graph): void {
    for (const result of graph.tensors.filter(isOpResult)) {
      runKernel(
        kernelCallOf(result, ({ root }, layout) => ({ ...layout, memory: this.#bytesOf(root) })),
      );
    }
  }

  read(tensor: Tensor): Uint8Array {
    const { begin, end } = byteSpanOf(tensor);
    return this.#bytesOf(tensor.root).slice(begin, end);
  }

  #bytesOf(root: Tensor): Uint8Array {
    const bytes = this.#memory.get(root) ?? new Uint8Array(byteSize(root.type, root.shape));
    this.#memory.set(root, bytes);
    return bytes;
  }
}
