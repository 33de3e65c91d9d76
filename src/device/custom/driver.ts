import type { OpCall, OperandLayout } from '../adapter.js';
import type { ElementType } from '../elements.js';

/** A place in memory. */
export interface Address<Memory> {
  /**
   * What `Driver.allocate` gave, or host memory as an array. hostfence allocates that itself, so
   * that it can guard it. The array stays valid until the work that was given it is done.
   */
  readonly memory: Memory | Uint8Array;
  /** The offset counts bytes. */
  readonly offset: number;
}

/** A tensor in memory. */
export type DriverOperand<Memory> = Address<Memory> & OperandLayout;

/** An in-order queue. No method waits, and each may use its memory until a later fence. */
export interface DriverStream<Memory> {
  /** Queues a copy between any two places, which may overlap. */
  copy(from: Address<Memory>, to: Address<Memory>, size: number): void;
  /** A fence: it resolves once all that has been queued is done, or rejects if that failed. */
  record(): Promise<unknown>;
  /** Holds later work back until `fence`, of another stream of this device, has settled. */
  wait(fence: Promise<unknown>): void;
}

/** What a device of your own implements. Pass it to `createDevice`. */
export interface Driver<
  Memory = Uint8Array,
  Stream extends DriverStream<Memory> = DriverStream<Memory>,
> {
  /** Names the device in reports and plans. */
  readonly name: string;
  /** Whether ops can use pinned host memory in place. If not, they get device memory only. */
  readonly computesOnHost?: boolean;
  /**
   * Zeroed device memory. Throw if there is no room. Without this method the device works in host
   * memory alone, like ggml's BLAS backend.
   */
  allocate?(size: number): Memory;
  /** Called only once all work that was given the memory is done. */
  free?(memory: Memory): void;
  createStream(): Stream;
  /** Each queues one op, and is keyed by the op's name in reports. Other ops run elsewhere. */
  readonly ops: Readonly<
    Record<string, (stream: Stream, call: OpCall<DriverOperand<Memory>>) => void>
  >;
  /** The types that it takes in built-in ops. By default `f32`, `f16` and `i32`. */
  readonly types?: readonly ElementType[];
  /** Turns down a call of one of those ops, such as for its types or strides. */
  supports?(op: string, call: OpCall): boolean;
  /** Called last, when the device is disposed. */
  dispose?(): Promise<void> | void;
}
