import type { Handle } from '../addon.js';
import type { BufferType } from './buffer-type.js';
import type { ElementType } from './elements.js';
import type { CustomKernel } from './kernels/source.js';

// An adapter hands a device's work to the addon or to a user's driver. It checks neither races nor
// ranges: `Stream`, `Fence` and `DeviceBuffer` do that, once for both.

/** How a tensor's elements lie in memory. */
export interface OperandLayout {
  readonly type: ElementType;
  /** The shape has four dimensions, innermost first. */
  readonly shape: readonly number[];
  /** The four strides count bytes. */
  readonly strides: readonly number[];
}

/** The operands of one op. Their shapes and types have been checked to suit it. */
export interface OpCall<Operand = OperandLayout> {
  readonly inputs: readonly Operand[];
  /** The output may be the same memory as an input with the same layout. */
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
  /** Only a driver's device memory has no handle: all memory that the host can see is the addon's. */
  readonly native?: Handle<'memory'>;
  readonly size: number;
  /** The loan begins when a driver first learns of the memory. */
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
  /** Only a user's op has this. */
  readonly custom?: CustomKernel | undefined;
}

/** @internal */
export interface KernelCall<Operand> extends Kernel, OpCall<Operand> {
  readonly items: number;
}

/** @internal A point in an adapter's stream. */
export interface AdapterEvent {
  poll(): boolean | Promise<boolean>;
  wait(): Promise<void> | undefined;
}

/** @internal Events and prepared work come from the stream's own adapter, or from a peer's. */
export interface AdapterStream<Prepared = unknown> {
  copy(from: Location, to: Location, size: number): void;
  /** Gives the event after the launch. */
  launch(prepared: Prepared): AdapterEvent;
  record(): AdapterEvent;
  wait(event: AdapterEvent): void;
  close(): void;
}

/** @internal */
export interface Adapter<Prepared = unknown> {
  /** Devices can be peers only if their adapters have the same value here. */
  readonly family: unknown;
  /** Whether its streams can use any device's host memory, and not only a peer's. */
  readonly usesAnyHostMemory: boolean;
  /** Whether the device has memory that is not the host's. */
  readonly hasOwnMemory: boolean;
  allocate(type: BufferType, size: number, trappable: boolean): Memory;
  /** The adapter of a user's driver cannot say, and lacks this method. */
  memory?(): DeviceMemory;
  createStream(): AdapterStream<Prepared>;
  /** `call` is a function, because most adapters never ask. */
  supports(kernel: Kernel, call: () => OpCall): boolean;
  /** Gives nothing to wait for if all kernels are ready. `undefined` stands for the built-in kernels. */
  load(kernels: Iterable<CustomKernel | undefined>): Promise<unknown> | undefined;
  prepare(calls: readonly KernelCall<OperandLayout & Location>[]): Prepared;
  close(): Promise<void> | void;
}
