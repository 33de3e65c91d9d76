export * from './math.js';
export { concat, contiguous, copy, getRows, setRows } from './moves.js';
export * from './views.js';
