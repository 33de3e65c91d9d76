import type { KernelCall, OperandLayout } from '../device/adapter.js';
import { elementSize } from '../device/elements.js';
import { product } from '../numbers.js';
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
    strides: strides.map((stride) => stride * size),
    offset: offset * size,
  };
}

/** What runs an op, with each operand as `locate` gives it. */
export function kernelCallOf<Operand>(
  result: OpResult,
  locate: (tensor: Tensor, layout: ReturnType<typeof layoutInBytes>) => Operand,
): KernelCall<Operand> {
  const { kernel, custom, inputs, params = [], items } = result.operation;
  return {
    kernel,
    custom,
    params,
    items: items ?? product(result.shape.slice(1)),
    inputs: inputs.map((input) => locate(input, layoutInBytes(input))),
    output: locate(result, layoutInBytes(result)),
  };
}
