import type { ElementType } from '../../device/elements.js';
import { ShapeError } from '../../errors.js';
import { product } from '../../numbers.js';
import { requireCount, requireInstance, requireOptions, show } from '../../validate.js';
import {
  type Axes,
  checkedShape,
  denseLayout,
  isEmpty,
  type Layout,
  spanOf,
  toAxes,
} from '../layout.js';
import { Tensor } from '../tensor.js';
import { requireShapes, requireTensor } from './checks.js';

/** `layout` must lie within `x`. */
function viewOf<Type extends ElementType>(
  x: Tensor<Type>,
  shape: readonly number[],
  { extents, strides, offset }: Layout,
): Tensor<Type> {
  // An empty view has no first element, and at 0 it lies within any root.
  const layout = { extents, strides, offset: isEmpty({ extents }) ? 0 : x.layout.offset + offset };
  const name = x.root === x ? `${x.name} (view)` : x.name;
  return new Tensor({ name, type: x.type, shape, view: { of: x, layout } });
}

/**
 * Part of the memory of `x`, read as `shape`. `offset` and `strides` count elements from the first
 * of `x`, and by default the view is dense. Like every view it copies nothing.
 */
export function view<Type extends ElementType>(
  x: Tensor<Type>,
  shape: readonly number[],
  options: { offset?: number; strides?: readonly number[] } = {},
): Tensor<Type> {
  requireTensor('view', x);
  const extents = checkedShape(shape);
  const dense = denseLayout(extents);
  requireOptions(options, ['offset', 'strides']);
  const { offset = 0, strides = dense.strides.slice(0, extents.length) } = options;
  requireInstance('the strides', strides, Array);
  if (strides.length !== extents.length) {
    throw new ShapeError(`view needs one stride for each axis of ${show(extents)}`);
  }
  requireCount('an offset', offset);
  const checkedStrides = [...strides].map((stride) => requireCount('a stride', stride));
  const layout = { extents: dense.extents, strides: toAxes(checkedStrides, 0), offset };
  if (!isEmpty(layout) && offset + spanOf(layout) > spanOf(x.layout)) {
    throw new ShapeError(
      `a view ${show(extents)} at offset ${offset} reaches past the end of ${x}`,
    );
  }
  return viewOf(x, extents, layout);
}

/** The same elements of a contiguous tensor, in another shape. */
export function reshape<Type extends ElementType>(
  x: Tensor<Type>,
  shape: readonly number[],
): Tensor<Type> {
  requireTensor('reshape', x);
  requireShapes('reshape', x.isDense, 'a contiguous tensor', x);
  const extents = checkedShape(shape);
  const count = product(extents);
  if (count !== product(x.layout.extents))
    throw new ShapeError(`reshape needs ${count} elements for ${show(shape)}, not ${x}`);
  const dense = denseLayout(extents);
  const strides = toAxes(dense.strides.slice(0, extents.length), 0);
  return viewOf(x, extents, { extents: dense.extents, strides, offset: 0 });
}

/** Positions `start` up to `end` of one axis. */
export function slice<Type extends ElementType>(
  x: Tensor<Type>,
  axis: number,
  start: number,
  end: number,
): Tensor<Type> {
  requireTensor('slice', x);
  const extent = x.shape[requireCount('an axis', axis)] ?? -1;
  const inside = requireCount('start', start) <= requireCount('end', end) && end <= extent;
  requireShapes('slice', inside, `positions [${start}, ${end}) on axis ${axis}`, x);
  const strides = x.layout.strides.slice(0, x.shape.length);
  return view(x, x.shape.with(axis, end - start), {
    strides,
    offset: start * (strides[axis] ?? 0),
  });
}

/** Reorders the axes: axis `i` of the result is axis `order[i]` of `x`. */
export function permute<Type extends ElementType>(
  x: Tensor<Type>,
  order: readonly number[],
): Tensor<Type> {
  requireTensor('permute', x);
  requireInstance('the order', order, Array);
  const coversAxes = order.length >= x.shape.length && order.length <= 4;
  const axes = [...order];
  if (!coversAxes || !axes.every((_, axis) => axes.includes(axis))) {
    throw new ShapeError(`${show(order)} is not an order of the axes of ${x}`);
  }
  const pick = (values: Axes): number[] => axes.map((axis) => values[axis] as number);
  const shape = pick(x.layout.extents);
  const strides = toAxes(pick(x.layout.strides), 0);
  return viewOf(x, shape, { extents: toAxes(shape, 1), strides, offset: 0 });
}

/** Swaps the two innermost axes. */
export function transpose<Type extends ElementType>(x: Tensor<Type>): Tensor<Type> {
  requireTensor('transpose', x);
  return permute(x, [1, 0, 2, 3].slice(0, Math.max(2, x.shape.length)));
}
