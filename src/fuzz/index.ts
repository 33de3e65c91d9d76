export { backendSets, chunkings, fuzzCases, graphs, timings } from './arbitraries.js';
export type { DeviceRecipe, FuzzCase, Habit, OpRecipe, WeightRecipe } from './case.js';
export type { Chunk } from './chunks.js';
export type { Outputs } from './compare.js';
export { type Failure, type FailureKind, FuzzError } from './failure.js';
export { type FuzzGraphOptions, fuzzGraph, type Trial } from './fuzz-graph.js';
export { type FuzzServerOptions, fuzzServer, type ServerTrial } from './fuzz-server.js';
export { assertCase } from './run-case.js';
