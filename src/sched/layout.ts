import { type ElementType, elementSize } from '../device/elements.js';
import { ShapeError } from '../errors.js';
import { show } from '../validate.js';

/** One number for each of the four axes, innermost first. */
export type Axes = readonly [number, number, number, number];

/** Where a tensor's elements lie within the memory of its root. */
export interface Layout {
  /** Unused axes are 1. */
  readonly extents: Axes;
  /** In elements. */
  readonly strides: Axes;
  readonly offset: number;
}

/** Far above any machine's memory, and low enough that byte offsets stay exact. */
const mostElements = 2 ** 48;

export function product(numbers: readonly number[]): number {
  return numbers.reduce((total, factor) => total * factor, 1);
}

export function toAxes(values: readonly number[], fallback: number): Axes {
  const [a = fallback, b = fallback, c = fallback, d = fallback] = values;
  return Object.freeze([a, b, c, d] as const);
}

/** Returns a copy, so that the caller cannot change it after the check. */
export function checkedShape(shape: readonly number[]): readonly number[] {
  const copy = Array.isArray(shape) && shape.length <= 4 ? [...shape] : [];
  if (copy.length === 0 || !copy.every((extent) => Number.isInteger(extent) && extent > 0)) {
    throw new ShapeError(`a shape is one to four positive whole numbers, not ${show(shape)}`);
  }
  if (product(copy) > mostElements) throw new ShapeError(`${show(copy)} has over 2^48 elements`);
  return Object.freeze(copy);
}

export function denseLayout(shape: readonly number[]): Layout {
  const extents = toAxes(shape, 1);
  const strides = extents.map((_, axis) => product(extents.slice(0, axis)));
  return { extents, strides: toAxes(strides, 0), offset: 0 };
}

export function isDense({ extents, strides }: Layout): boolean {
  const dense = denseLayout(extents).strides;
  return extents.every((extent, axis) => extent === 1 || strides[axis] === dense[axis]);
}

/** The number of elements from the first to the last, gaps included. */
export function spanOf({ extents, strides }: Layout): number {
  return extents.reduce((span, extent, axis) => span + (extent - 1) * (strides[axis] ?? 0), 1);
}

export function byteSize(type: ElementType, shape: readonly number[]): number {
  return elementSize(type) * product(shape);
}
