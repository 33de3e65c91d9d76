import { addon } from '../addon.js';
import type { KernelCall } from '../device/adapter.js';
import { putLaunch } from '../device/packed-launch.js';
import type { DriverOperand, Graph, Tensor } from '../index.js';
import { entryOf } from '../maps.js';
import { Packet } from '../packet.js';
import { kernelCallOf } from '../sched/kernel-call.js';
import { byteSize, isEmpty } from '../sched/layout.js';
import { isOpResult } from '../sched/tensor.js';

/** Runs a built-in kernel on plain arrays, here and now. */
export function runKernel(call: KernelCall<DriverOperand<Uint8Array>>): void {
  const packet = new Packet();
  putLaunch(packet, call, (bytes) => bytes);
  addon().runKernel(packet.contents);
}

/**
 * The reference: one op at a time, each tensor in an array of its own. It shares the kernels with
 * the scheduler, so that results are equal bit for bit, and none of its planning, memory or streams.
 */
export class Sequential {
  readonly #memory = new WeakMap<Tensor, Uint8Array>();

  write(leaf: Tensor, byteOffset: number, bytes: Uint8Array): void {
    this.#bytesOf(leaf).set(bytes, byteOffset);
  }

  compute(graph: Graph): void {
    for (const result of graph.tensors.filter(isOpResult)) {
      if (isEmpty(result.layout)) continue;
      runKernel(
        kernelCallOf(result, ({ root }, layout) => ({ ...layout, memory: this.#bytesOf(root) })),
      );
    }
  }

  read(tensor: Tensor): Uint8Array {
    const { begin, end } = tensor.span;
    return this.#bytesOf(tensor.root).slice(begin, end);
  }

  #bytesOf(root: Tensor): Uint8Array {
    return entryOf(this.#memory, root, () => new Uint8Array(byteSize(root.type, root.shape)));
  }
}
