/** The base of every error that hostfence throws. `name` is the name of the class. */
export class HostfenceError extends Error {
  override get name(): string {
    return this.constructor.name;
  }
}

/** An argument or option is not acceptable. */
export class UsageError extends HostfenceError {}

/** A buffer, tensor, scheduler or device was used after it was freed or disposed. */
export class DisposedError extends UsageError {}

/** A tensor's shape or layout does not suit the operation. */
export class ShapeError extends UsageError {}

/** A tensor's element type does not suit the operation. */
export class TypeMismatchError extends UsageError {}

/** A graph cannot be computed, or a tensor cannot be read from it. */
export class GraphError extends UsageError {}

/** A tensor depends on itself. */
export class CyclicGraphError extends GraphError {}

/** A file cannot be read or written, or is not what it should be. */
export class FileError extends HostfenceError {}

/** The device failed, or work on it did. */
export class DeviceError extends HostfenceError {
  /** The HIP or CUDA function that failed, if one did. */
  declare readonly call?: string;
  /** The code that the function returned. */
  declare readonly code?: number;
}

/** A wait reached its time limit. The work is still pending. */
export class DeviceTimeoutError extends DeviceError {}

/** A kernel did not compile, or the compiler is missing or crashed. */
export class CompileError extends HostfenceError {}

/** The device that was asked for is not there. */
export class NoDeviceError extends DeviceError {}

/** An allocation does not fit. */
export class OutOfMemoryError extends DeviceError {}

/** The native part of the package is missing or does not load. */
export class BuildError extends HostfenceError {}
