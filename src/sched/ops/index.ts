export { add, mul, mulMat, rmsNorm, rope, scale, silu, softMax } from './math.js';
export { contiguous, copy, getRows, setRows } from './moves.js';
export { permute, reshape, slice, transpose, view } from './views.js';
