export {
  add,
  argmax,
  gelu,
  layerNorm,
  mul,
  mulMat,
  rmsNorm,
  rope,
  scale,
  silu,
  softMax,
} from './math.js';
export { concat, contiguous, copy, getRows, setRows } from './moves.js';
export { permute, reshape, slice, transpose, view } from './views.js';
