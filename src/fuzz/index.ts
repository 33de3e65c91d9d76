export { backendSets, chunkings, fuzzCases, graphs, timings } from './arbitraries.js';
export type { DeviceRecipe, FuzzCase, Habit, OpRecipe, WeightRecipe } from './case.js';
export type { Chunk } from './chunks.js';
export { type Failure, type FailureKind, FuzzError } from './failure.js';
export { type FuzzGraphOptions, fuzzGraph, type Trial } from './fuzz-graph.js';
export { assertCase } from './run-case.js';
