import { type ElementType, elementSize } from '../device/elements.js';
import { ShapeError } from '../errors.js';
import { product } from '../numbers.js';
import { show } from '../validate.js';

/** One number for each of the four axes, innermost first. */
export type Axes = readonly [number, number, number, number];

/** Where a tensor's elements lie within the memory of its root. */
export interface Layout {
  /** Unused axes are 1. */
  readonly extents: Axes;
  /** The strides count elements. */
  readonly strides: Axes;
  readonly offset: number;
}

/** The limit is far above any machine's memory, and low enough that byte offsets stay exact. */
const mostElements = 2 ** 48;

export function toAxes(values: readonly number[], fallback: number): Axes {
  const { length } = values;
  return [
    length > 0 ? (values[0] as number) : fallback,
    length > 1 ? (values[1] as number) : fallback,
    length > 2 ? (values[2] as number) : fallback,
    length > 3 ? (values[3] as number) : fallback,
  ];
}

/** Returns a copy, so that the caller cannot change it after the check. */
export function checkedShape(shape: readonly number[]): readonly number[] {
  const copy = Array.isArray(shape) && shape.length <= 4 ? [...shape] : [];
  let isValid = copy.length > 0;
  let elements = 1;
  for (const extent of copy) {
    isValid &&= Number.isInteger(extent) && extent >= 0;
    // An empty axis must not hide the others, of which the strides are made.
    if (isValid) elements *= extent || 1;
  }
  if (!isValid)
    throw new ShapeError(`a shape is one to four whole numbers, none negative, not ${show(shape)}`);
  if (elements > mostElements) throw new ShapeError(`${show(copy)} has over 2^48 elements`);
  return copy;
}

export function denseLayout(shape: readonly number[]): Layout {
  const extents = toAxes(shape, 1);
  const row = extents[0];
  const matrix = row * extents[1];
  return { extents, strides: [1, row, matrix, matrix * extents[2]], offset: 0 };
}

export function isEmpty({ extents }: Pick<Layout, 'extents'>): boolean {
  return extents[0] === 0 || extents[1] === 0 || extents[2] === 0 || extents[3] === 0;
}

export function isDense(layout: Layout): boolean {
  if (isEmpty(layout)) return true;
  const { extents, strides } = layout;
  for (let axis = 0, dense = 1; axis < 4; dense *= extents[axis++] as number) {
    if (extents[axis] !== 1 && strides[axis] !== dense) return false;
  }
  return true;
}

/** The number of elements from the first to the last, gaps included. */
export function spanOf(layout: Layout): number {
  if (isEmpty(layout)) return 0;
  const { extents, strides } = layout;
  let span = 1;
  for (let axis = 0; axis < 4; axis++)
    span += ((extents[axis] as number) - 1) * (strides[axis] as number);
  return span;
}

export function byteSize(type: ElementType, shape: readonly number[]): number {
  return elementSize(type) * product(shape);
}
