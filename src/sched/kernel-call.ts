import type { KernelCall, OperandLayout } from '../device/adapter.js';
import { elementSize } from '../device/elements.js';
import type { Layout } from './layout.js';
import type { OpResult, Tensor } from './tensor.js';

/** A layout as kernels take it. `offset` is from the start of the tensor's root. */
export function layoutInBytes(
  { type, layout: own }: Tensor,
  { offset, extents, strides }: Layout = own,
): OperandLayout & { offset: number } {
  const size = elementSize(type);
  return {
    type,
    shape: extents,
    strides: [strides[0] * size, strides[1] * size, strides[2] * size, strides[3] * size],
    offset: offset * size,
  };
}

/** What runs an op, with each operand as `locate` gives it. */
export function kernelCallOf<Operand>(
  result: OpResult,
  locate: (tensor: Tensor, layout: ReturnType<typeof layoutInBytes>) => Operand,
): KernelCall<Operand> {
  const { kernel, custom, inputs, params = [], items } = result.operation;
  const { extents } = result.layout;
  // The arrays of a tensor are frozen, and V8's own methods take a slow path on those.
  const located: Operand[] = [];
  for (let i = 0; i < inputs.length; i++) {
    const input = inputs[i] as Tensor;
    located.push(locate(input, layoutInBytes(input)));
  }
  return {
    kernel,
    custom,
    params,
    items: items ?? extents[1] * extents[2] * extents[3],
    inputs: located,
    output: locate(result, layoutInBytes(result)),
  };
}
