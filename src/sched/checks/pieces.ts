import type { Span } from '../../numbers.js';
import { isEmpty, type Layout, spanOf } from '../layout.js';

/** Past this many, a view counts as its enclosing span, as it does for the checker. */
const mostPieces = 2 ** 20;

/** One row of a matrix. */
export function rowOf({ offset, extents, strides }: Layout, row: number): Layout {
  return { offset: offset + row * strides[1], extents: [extents[0], 1, 1, 1], strides };
}

/** The span counts elements. */
export function enclosingSpan(layout: Layout): Span {
  return { begin: layout.offset, end: layout.offset + spanOf(layout) };
}

/** Gives the runs of elements that a view has, in any order, or nothing if they are too many. */
export function piecesOf(layout: Layout): Span[] | undefined {
  if (isEmpty(layout)) return [];
  const axes = layout.extents
    .map((count, axis) => ({ count, stride: layout.strides[axis] as number }))
    .sort((a, b) => a.stride - b.stride);
  let starts = [layout.offset];
  let length = 1;
  for (const { count, stride } of axes) {
    if (stride <= length) length += stride * (count - 1);
    else if (starts.length * count > mostPieces) return undefined;
    else
      starts = starts.flatMap((start) =>
        Array.from({ length: count }, (_, i) => start + i * stride),
      );
  }
  return starts.map((begin) => ({ begin, end: begin + length }));
}
