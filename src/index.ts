export type { OpCall, OperandLayout } from './device/adapter.js';
export type { ByteRange, DeviceBuffer } from './device/buffer.js';
export type { BufferType } from './device/buffer-type.js';
export { createDevice, type DriverOptions } from './device/custom/create.js';
export type { Address, Driver, DriverOperand, DriverStream } from './device/custom/driver.js';
export type { Device } from './device/device.js';
export type { ElementArray, ElementType } from './device/elements.js';
export type { Fence } from './device/fence.js';
export { FencedRing, type FencedRingOptions } from './device/fenced-ring.js';
export type { DeviceInfo } from './device/info.js';
export { type DeviceOptions, openDevice } from './device/open.js';
export type { CopyRange, Stream } from './device/stream.js';
export { type ReadOptions, readMachine } from './doctor/collect.js';
export { type Diagnosis, diagnose } from './doctor/diagnose.js';
export * from './errors.js';
export { Allocator, type Placement } from './memory/allocator.js';
export { findLargestAllocation, type SearchOptions, type SearchResult } from './memory/search.js';
export type { Reading, SavedReading } from './platform/reading.js';
export type { AllocationPolicy, InputPolicy, Timing } from './sanitize/options.js';
export { RaceError } from './sanitize/race-error.js';
export type { Finding, FindingSide, GuardKind, Report } from './sanitize/report.js';
export { Sanitizer, type SanitizerOptions } from './sanitize/sanitizer.js';
export type {
  Access,
  Actor,
  Footprint,
  TrackedBuffer,
  TrackedEvent,
  TrackedStream,
} from './sanitize/tracked.js';
export type { Download } from './sched/download.js';
export { Graph } from './sched/graph.js';
export type { Leaf } from './sched/leaf.js';
export { type CustomOp, defineOp, type OpDefinition } from './sched/ops/custom.js';
export * as ops from './sched/ops/index.js';
export type { Plan } from './sched/planning/plan.js';
export { Scheduler, type SchedulerStats, type TensorOptions } from './sched/scheduler.js';
export type { SchedulerOptions } from './sched/settings.js';
export type { StepInputs, StepOptions } from './sched/step.js';
export type { BackendChoice, Tensor } from './sched/tensor.js';
export type { ElementRange, Values } from './sched/write.js';
export {
  type LoadedModel,
  type LoadedTensor,
  type LoadOptions,
  loadModel,
} from './weights/load.js';
export { type Model, openModel } from './weights/model.js';
export type { MetadataValue, TensorInfo } from './weights/tensor-info.js';
