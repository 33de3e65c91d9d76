import type { Handle } from '../addon.js';
import type { BufferType } from './buffer-type.js';
import type { ElementType } from './elements.js';
import type { CustomKernel } from './kernels/source.js';

// What runs a device's work: the addon, or a user's driver. Nothing here is checked for races or
// for ranges. `Stream`, `Fence` and `DeviceBuffer` do that, once for both.

/** How a tensor's elements lie in memory. */
export interface OperandLayout {
  readonly type: ElementType;
  /** Four dimensions, innermost first. */
  readonly shape: readonly number[];
  /** Four, in bytes. */
  readonly strides: readonly number[];
}

/** The operands of one op. Their shapes and types have been checked to suit it. */
export interface OpCall<Operand = OperandLayout> {
  readonly inputs: readonly Operand[];
  /** It may be the same memory as an input with the same layout. */
  readonly output: Operand;
  readonly params: readonly number[];
}

/** A device's own memory, as its runtime reports it. */
export interface DeviceMemory {
  freeBytes: number;
  totalBytes: number;
}

/** @internal */
export interface Memory {
  /** Absent only for a driver's device memory. All memory that the host can see is the addon's. */
  readonly native?: Handle<'memory'>;
  readonly size: number;
  /** Set once a driver knows the memory. */
  loan?: { end(): void };
}

/** @internal An offset in bytes into memory of some kind. */
export interface Location<Kind = Memory> {
  readonly memory: Kind;
  readonly offset: number;
}

/** @internal */
export interface Kernel {
  readonly kernel: string;
  /** For a user's op. */
  readonly custom?: CustomKernel | undefined;
}

/** @internal */
export interface KernelCall<Operand> extends Kernel, OpCall<Operand> {
  readonly items: number;
}

/** @internal A point in a queue. */
export interface AdapterEvent {
  poll(): boolean | Promise<boolean>;
  wait(): Promise<void> | undefined;
}

/** @internal Signals and prepared work come from the queue's own runtime, or from a peer's. */
export interface AdapterStream<Prepared = unknown> {
  copy(from: Location, to: Location, size: number): void;
  /** Gives the point after it. */
  launch(prepared: Prepared): AdapterEvent;
  record(): AdapterEvent;
  wait(event: AdapterEvent): void;
  close(): void;
}

/** @internal */
export interface Adapter<Prepared = unknown> {
  /** Devices can be peers only if their adapters have the same value here. */
  readonly family: unknown;
  /** Whether its queues can use any device's host memory, and not only a peer's. */
  readonly usesAnyHostMemory: boolean;
  /** Whether it has memory that is not the host's. */
  readonly hasOwnMemory: boolean;
  allocate(type: BufferType, size: number, trappable: boolean): Memory;
  /** Absent if the runtime cannot say. */
  memory?(): DeviceMemory;
  createStream(): AdapterStream<Prepared>;
  /** `call` is a function, because most runtimes never ask. */
  supports(kernel: Kernel, call: () => OpCall): boolean;
  /** Gives nothing to wait for if all are ready. `undefined` stands for the built-in kernels. */
  load(kernels: Iterable<CustomKernel | undefined>): Promise<unknown> | undefined;
  prepare(calls: readonly KernelCall<OperandLayout & Location>[]): Prepared;
  close(): Promise<void> | void;
}
