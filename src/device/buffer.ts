import { constants } from 'node:buffer';
import { addon } from '../addon.js';
import { DisposedError, OutOfMemoryError, UsageError } from '../errors.js';
import { outsideCall } from '../sanitize/call.js';
import type { TrackedBuffer } from '../sanitize/tracked.js';
import {
  requireFunction,
  requireOptions,
  requireSynchronousFill,
  requireWithin,
} from '../validate.js';
import type { Location, Memory } from './adapter.js';
import { type BufferType, isOnHost, reportName } from './buffer-type.js';
import { type Context, reaches, refuseForeign } from './context.js';

export interface ByteRange {
  /** @defaultValue 0 */
  offset?: number;
  /** By default, the rest of the buffer. */
  size?: number;
}

/** A raw view keeps its buffer known to the sanitizer, which is how a use after free is seen. */
const mappedFrom = new WeakMap<ArrayBuffer, TrackedBuffer>();

function allocate(context: Context, type: BufferType, size: number): Memory {
  const trappable = context.sanitizer?.session.options.guard === 'trap';
  try {
    context.pools.requireRoom(type, size);
    const memory = context.adapter.allocate(type, size, trappable);
    context.pools.used[type] += size;
    return memory;
  } catch (error) {
    if (!(error instanceof OutOfMemoryError)) throw error;
    const cause = error.call || error.cause ? `: ${error.message}` : '';
    error.message = `${context.name} has no room for ${size} bytes of ${type} memory${cause}`;
    throw error;
  }
}

let lastSerial = 0;
let frees = 0;

/** @internal Buffers that were all live are so for as long as this count stays the same. */
export const freesSoFar = (): number => frees;

/** Memory from `Device.allocate`. Its methods are checked, and none of them waits. */
export class DeviceBuffer {
  readonly type: BufferType;
  readonly size: number;
  readonly label: string;
  /** @internal Unlike an address, a serial is never reused. */
  readonly serial: number = ++lastSerial;
  /** @internal */
  readonly tracked: TrackedBuffer | undefined;
  readonly #context: Context;
  readonly #live: Set<DeviceBuffer>;
  #memory: Memory | undefined;

  /** @internal */
  constructor(
    context: Context,
    live: Set<DeviceBuffer>,
    { type, size, label }: { type: BufferType; size: number; label: string },
  ) {
    this.type = type;
    this.size = size;
    this.label = label;
    this.#context = context;
    this.#memory = context.pools.reclaiming(() => allocate(context, type, size));
    this.#live = live.add(this);
    this.tracked = context.sanitizer?.buffer(reportName(context.name, type), size);
    if (this.tracked && this.#memory.native)
      addon().guardMemory(this.tracked.session.handle, this.tracked.id, this.#memory.native);
    Object.freeze(this);
  }

  /** @internal */
  get isFreed(): boolean {
    return this.#memory === undefined;
  }

  /** Lends `fill` the bytes of `range`, as they are. The array is detached when `fill` returns. */
  write(fill: (bytes: Uint8Array) => void, range: ByteRange = {}): void {
    requireFunction('fill', fill);
    this.#context.lifetime.call('DeviceBuffer.write', () => this.lend('writes', range, fill));
  }

  /** A copy of the bytes of `range`. */
  read(range: ByteRange = {}): Uint8Array {
    return this.#context.lifetime.call('DeviceBuffer.read', () =>
      this.lend('reads', range, (bytes) => bytes.slice()),
    );
  }

  /**
   * A lasting raw view, which keeps the memory mapped even after `free`. Nothing orders its use
   * against the device; with checking on, a guard watches it.
   */
  map(): Uint8Array {
    return this.#context.lifetime.call('DeviceBuffer.map', () => {
      const view = this.#view(0, this.size);
      if (this.tracked) mappedFrom.set(view, this.tracked);
      return new Uint8Array(view);
    });
  }

  /** Frees the buffer at once. Wait first for any work that uses it. */
  free(): void {
    this.#context.lifetime.call('DeviceBuffer.free', () => this.release());
  }

  /** @internal Frees the buffer, even while its device is being disposed. */
  release(): void {
    const memory = this.requireLive();
    this.tracked?.free();
    memory.loan?.end();
    if (memory.native) addon().release(memory.native);
    this.#memory = undefined;
    frees += 1;
    this.#context.pools.used[this.type] -= this.size;
    this.#live.delete(this);
  }

  /** @internal */
  requireLive(): Memory {
    if (!this.#memory) throw new DisposedError(`buffer '${this.label}' is freed`);
    return this.#memory;
  }

  /** @internal Checks that `context`'s device can use the buffer now. */
  requireUsableBy(context: Context): Memory {
    const memory = this.requireLive();
    if (!reaches(context, this.#context, isOnHost(this.type)))
      refuseForeign(`buffer '${this.label}'`, context);
    return memory;
  }

  /** @internal Checks the same of these bytes. */
  locate(context: Context, offset: number, size: number): Location {
    const memory = this.requireUsableBy(context);
    requireWithin(`buffer '${this.label}'`, offset, size, this.size);
    return { memory, offset };
  }

  /** @internal */
  lend<T>(mode: 'reads' | 'writes', range: ByteRange, use: (bytes: Uint8Array) => T): T {
    const { offset = 0, size = Math.max(0, this.size - offset) } = requireOptions(
      range,
      ['offset', 'size'],
      'a range',
    );
    const view = this.#view(offset, size);
    try {
      this.#declare(mode, offset, size);
      const result = outsideCall(() => use(new Uint8Array(view)));
      requireSynchronousFill(result);
      return result;
    } finally {
      addon().detach(view);
    }
  }

  /** @internal Checks a write of the first `size` bytes that is about to be made through `map`. */
  declareWrite(size: number): void {
    this.#context.lifetime.call('DeviceBuffer.write', () => this.#declare('writes', 0, size));
  }

  #declare(mode: 'reads' | 'writes', offset: number, size: number): void {
    const ranges = [{ buffer: this.tracked, offset, size }];
    this.#context.sanitizer?.host.access({ label: this.label, [mode]: ranges });
  }

  #view(offset: number, size: number): ArrayBuffer {
    const { native } = this.locate(this.#context, offset, size).memory;
    if (!native || !isOnHost(this.type)) {
      throw new UsageError(
        `the host cannot see ${this.type} buffer '${this.label}'; copy it on a stream`,
      );
    }
    if (size > constants.MAX_LENGTH) {
      throw new UsageError(`this Node's arrays hold at most ${constants.MAX_LENGTH} bytes`);
    }
    return addon().viewMemory({ memory: native, offset }, size);
  }
}
