import type { ElementType } from '../../device/elements.js';
import { GraphError } from '../../errors.js';
import { requireChoice } from '../../validate.js';
import { checkedShape } from '../layout.js';
import { Leaf } from '../leaf.js';
import { type Operation, Tensor } from '../tensor.js';
import {
  fitsRank,
  haveSameShape,
  requireConvertible,
  requireShapes,
  requireTensor,
} from './checks.js';

/** @internal */
export function writeInto<Type extends ElementType>(
  op: string,
  target: Tensor<Type>,
  operation: Operation,
): Tensor<Type> {
  const { name, type, shape, layout, root } = target;
  if (root instanceof Leaf && root.isInput) {
    throw new GraphError(
      `${op} cannot write into input ${root}: its next slot would not have the result`,
    );
  }
  return new Tensor({ name, type, shape, operation, view: { of: target, layout } });
}

/** A dense copy of `x`. */
export function contiguous<Type extends ElementType>(x: Tensor<Type>): Tensor<Type> {
  requireTensor('contiguous', x);
  const operation = { kernel: 'copy', inputs: [x] };
  return new Tensor({ name: 'contiguous', type: x.type, shape: x.shape, operation });
}

/** Writes `source` into `target`, converting floats. The result is `target` after the write. */
export function copy<Type extends ElementType>(source: Tensor, target: Tensor<Type>): Tensor<Type> {
  requireTensor('copy', target);
  requireConvertible('copy', source, target.type);
  requireShapes('copy', haveSameShape(source, target), 'equal shapes', source, target);
  return writeInto('copy', target, { kernel: 'copy', inputs: [source] });
}

/** `b` after `a` along `axis`. They have one type, and agree on every other axis. */
export function concat<Type extends ElementType>(
  a: Tensor<Type>,
  b: Tensor<Type>,
  axis: number,
): Tensor<Type> {
  requireTensor('concat', a);
  requireTensor('concat', b, [a.type]);
  requireChoice('the axis of concat', axis, [0, 1, 2, 3]);
  const [first, second] = [a.layout.extents, b.layout.extents];
  const agree = first.every((extent, i) => i === axis || extent === second[i]);
  requireShapes('concat', agree, `shapes that differ only on axis ${axis}`, a, b);
  const extents = first.map((extent, i) => (i === axis ? extent + (second[i] as number) : extent));
  return new Tensor({
    name: 'concat',
    type: a.type,
    shape: checkedShape(extents.slice(0, Math.max(a.shape.length, b.shape.length, axis + 1))),
    operation: { kernel: 'concat', inputs: [a, b], params: [axis] },
  });
}

/**
 * The rows of a matrix that `indices` name. An index out of range fails the compute, or if a
 * device computed it, the next wait.
 */
export function getRows(table: Tensor, indices: Tensor): Tensor<'f32'> {
  requireConvertible('getRows', table, 'f32');
  requireTensor('getRows', indices, ['i32']);
  const fits = fitsRank(table, 2) && fitsRank(indices, 1);
  requireShapes('getRows', fits, 'a matrix and a vector', table, indices);
  return new Tensor({
    name: 'get_rows',
    type: 'f32',
    shape: checkedShape([table.layout.extents[0], indices.layout.extents[0]]),
    operation: { kernel: 'get_rows', inputs: [table, indices], indexed: 'first input' },
  });
}

/**
 * Writes `rows` into the rows of `target` that `indices` name, which must all differ. The result is
 * `target` after the write. Indices are checked as by `getRows`.
 */
export function setRows<Type extends ElementType>(
  target: Tensor<Type>,
  rows: Tensor,
  indices: Tensor,
): Tensor<Type> {
  requireTensor('setRows', target);
  requireConvertible('setRows', rows, target.type);
  requireTensor('setRows', indices, ['i32']);
  const [width, count] = rows.layout.extents;
  const rowsFit = fitsRank(target, 2) && fitsRank(rows, 2) && target.shape[0] === width;
  requireShapes('setRows', rowsFit, 'two matrices with rows of one length', target, rows);
  const indicesFit = fitsRank(indices, 1) && indices.shape[0] === count;
  requireShapes('setRows', indicesFit, 'one index for each row', rows, indices);
  const inputs = [rows, indices];
  return writeInto('setRows', target, {
    kernel: 'set_rows',
    inputs,
    items: count,
    indexed: 'result',
  });
}
