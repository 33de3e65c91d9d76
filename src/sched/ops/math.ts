import { product } from '../../numbers.js';
import { requireChoice, requireOptions } from '../../validate.js';
import { checkedShape } from '../layout.js';
import { Tensor } from '../tensor.js';
import {
  divides,
  fitsRank,
  floats,
  requireFinite,
  requireShapes,
  requireTensor,
} from './checks.js';

function result(
  kernel: string,
  shape: readonly number[],
  inputs: Tensor[],
  params?: number[],
): Tensor<'f32'> {
  // Every other kernel here has read an element for the last time when it writes that position.
  const operation = { kernel, inputs, params, inPlace: kernel !== 'mul_mat' };
  return new Tensor({ name: kernel, type: 'f32', shape, operation });
}

function unary(op: string, kernel: string, x: Tensor, params?: number[]): Tensor<'f32'> {
  requireTensor(op, x, floats);
  return result(kernel, x.shape, [x], params);
}

function binary(op: string, a: Tensor, b: Tensor): Tensor<'f32'> {
  requireTensor(op, a, floats);
  requireTensor(op, b, floats);
  const [whole, part] = [a.layout.extents, b.layout.extents];
  let repeats = true;
  for (let axis = 0; axis < 4; axis++)
    repeats &&= divides(part[axis] as number, whole[axis] as number);
  requireShapes(op, repeats, 'a second operand that repeats to fill the first', a, b);
  return result(op, a.shape, [a, b]);
}

/** `a + b`, with `b` repeated along each axis to the shape of `a`. */
export function add(a: Tensor, b: Tensor): Tensor<'f32'> {
  return binary('add', a, b);
}

/** `a * b` by element, with `b` repeated along each axis to the shape of `a`. */
export function mul(a: Tensor, b: Tensor): Tensor<'f32'> {
  return binary('mul', a, b);
}

export function scale(x: Tensor, factor: number): Tensor<'f32'> {
  requireFinite('scale', 'factor', factor);
  return unary('scale', 'scale', x, [factor]);
}

/** `x / (1 + exp(-x))`. */
export function silu(x: Tensor): Tensor<'f32'> {
  return unary('silu', 'silu', x);
}

/** The Gaussian error linear unit, in its approximation through `tanh`. */
export function gelu(x: Tensor): Tensor<'f32'> {
  return unary('gelu', 'gelu', x);
}

/** Takes each row's mean from it, and divides it by the root of its variance plus `epsilon`. */
export function layerNorm(x: Tensor, epsilon: number): Tensor<'f32'> {
  requireFinite('layerNorm', 'epsilon', epsilon);
  return unary('layerNorm', 'layer_norm', x, [epsilon]);
}

/** Divides each row by the root of its mean square plus `epsilon`. */
export function rmsNorm(x: Tensor, epsilon: number): Tensor<'f32'> {
  requireFinite('rmsNorm', 'epsilon', epsilon);
  return unary('rmsNorm', 'rms_norm', x, [epsilon]);
}

/** The softmax of each row. */
export function softMax(x: Tensor): Tensor<'f32'> {
  return unary('softMax', 'soft_max', x);
}

/** The position of each row's largest element, or of the last such: `[k, m, n]` gives `[m, n]`. */
export function argmax(x: Tensor): Tensor<'i32'> {
  requireTensor('argmax', x, floats);
  const [width] = x.layout.extents;
  requireShapes('argmax', width > 0 && width <= 2 ** 31, 'rows of 1 to 2^31 elements', x);
  const shape = checkedShape(x.shape.length > 1 ? x.shape.slice(1) : [1]);
  const operation = { kernel: 'argmax', inputs: [x], items: product(shape) };
  return new Tensor({ name: 'argmax', type: 'i32', shape, operation });
}

/**
 * The dot product of each row of `a` with each row of `b`: `[k, m]` and `[k, n]` give `[m, n]`.
 * Along the two outer axes, each matrix of `a` serves an equal run of those of `b`.
 */
export function mulMat(a: Tensor, b: Tensor): Tensor<'f32'> {
  requireTensor('mulMat', a, floats);
  requireTensor('mulMat', b, floats);
  const [width, rows, a2, a3] = a.layout.extents;
  const [bWidth, columns, b2, b3] = b.layout.extents;
  requireShapes('mulMat', width === bWidth, 'rows of one length', a, b);
  const groups = divides(a2, b2) && divides(a3, b3);
  requireShapes('mulMat', groups, "outer axes that divide the second operand's", a, b);
  return result('mul_mat', checkedShape([rows, columns, b2, b3].slice(0, b.shape.length)), [a, b]);
}

/**
 * Rotary position embedding of `x`, shaped `[head size, heads, tokens]`. Pair `i` of each head
 * turns by `positions[token] * frequencies[i]`; pairs beyond the frequencies stay as they are.
 *
 * Pair `i` is elements `2i` and `2i + 1`. In the mode `neox` it is `i` and `i + n`, with `n`
 * frequencies.
 */
export function rope(
  x: Tensor,
  positions: Tensor,
  frequencies: Tensor,
  options?: { mode?: 'normal' | 'neox' },
): Tensor<'f32'> {
  const mode = options === undefined ? undefined : requireOptions(options, ['mode']).mode;
  if (mode !== undefined) requireChoice("rope's mode", mode, ['normal', 'neox']);
  requireTensor('rope', x, floats);
  requireTensor('rope', positions, ['i32']);
  requireTensor('rope', frequencies, floats);
  const [headSize, , tokens] = x.layout.extents;
  const positionsFit = fitsRank(positions, 1) && positions.shape[0] === tokens;
  requireShapes('rope', positionsFit, 'one position for each token', x, positions);
  const pairsFit = fitsRank(frequencies, 1) && 2 * frequencies.layout.extents[0] <= headSize;
  requireShapes('rope', pairsFit, 'at most one frequency for each pair', x, frequencies);
  return result(mode === 'neox' ? 'rope_neox' : 'rope', x.shape, [x, positions, frequencies]);
}
