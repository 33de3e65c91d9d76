import type { KernelCall } from '../device/adapter.js';
import type { ByteLayout } from './form.js';
import type { OpResult, Tensor } from './tensor.js';

const noParams: readonly number[] = [];

/** What runs an op, with each operand as `locate` gives it. The result's position is -1. */
export function kernelCallOf<Operand>(
  result: OpResult,
  locate: (tensor: Tensor, layout: ByteLayout, position: number) => Operand,
): KernelCall<Operand> {
  const { kernel, custom, inputs, params = noParams, items } = result.operation;
  const { extents } = result.layout;
  return {
    kernel,
    custom,
    params,
    items: items ?? extents[1] * extents[2] * extents[3],
    inputs: inputs.map((input, i) => locate(input, input.form.inBytes, i)),
    output: locate(result, result.form.inBytes, -1),
  };
}
