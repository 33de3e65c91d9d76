import type { KernelCall, OperandLayout } from '../device/adapter.js';
import { elementSize } from '../device/elements.js';
import { type Layout, product } from './layout.js';
import type { OpResult, Tensor } from './tensor.js';

/** @internal A layout as kernels take it. `offset` is from the start of the tensor's root. */
export function inBytes(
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

/** @internal What runs an op, with each operand as `locate` gives it. */
export function kernelCallOf<Operand>(
  result: OpResult,
  locate: (tensor: Tensor, layout: ReturnType<typeof inBytes>) => Operand,
): KernelCall<Operand> {
  const { kernel, custom, inputs, params = [], items } = result.operation;
  return {
    kernel,
    custom,
    params,
    items: items ?? product(result.shape.slice(1)),
    inputs: inputs.map((input) => locate(input, inBytes(input))),
    output: locate(result, inBytes(result)),
  };
}
