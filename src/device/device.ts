import { throwFirstRejection } from '../errors.js';
import type { Sanitizer } from '../sanitize/sanitizer.js';
import { requireChoice, requireCount, requireString } from '../validate.js';
import { type BufferType, bufferTypes, DeviceBuffer } from './buffer.js';
import type { Context, DeviceInfo } from './context.js';
import type { DeviceMemory } from './runtime.js';
import { Stream } from './stream.js';

/** A GPU, real or virtual, from `openDevice`; or a device of your own, from `createDevice`. */
export class Device {
  readonly name: string;
  readonly info: DeviceInfo;
  /** Whether a scheduler may have it compute on pinned memory in place. */
  readonly computesOnHost: boolean;
  /** If `auto` chose the virtual device: why each kind of GPU was passed over. */
  readonly passedOver: readonly string[];
  /** What checks it, if checking is on. */
  readonly sanitizer: Sanitizer | undefined;
  /** @internal */
  readonly context: Context;
  /** @internal Ends what uses the device's memory from other devices' streams: its schedulers. */
  readonly dependents: Set<() => Promise<void>> = new Set();
  readonly #buffers = new Set<DeviceBuffer>();
  readonly #streams = new Set<Stream>();
  #streamsMade = 0;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(context: Context, computesOnHost: boolean, passedOver: readonly string[]) {
    this.name = context.name;
    this.info = context.info;
    this.computesOnHost = computesOnHost;
    this.passedOver = passedOver;
    this.sanitizer = context.sanitizer;
    this.context = context;
  }

  /** Zeroed memory. `label` names it in reports. */
  allocate(type: BufferType, size: number, label = 'unnamed'): DeviceBuffer {
    requireChoice('a buffer type', type, bufferTypes);
    requireCount('a size', size);
    requireString('a label', label);
    return this.context.call(
      'Device.allocate',
      () => new DeviceBuffer(this.context, this.#buffers, { type, size, label }),
    );
  }

  /** What its runtime says of its own memory. Nothing for a device of your own. */
  memory(): DeviceMemory | undefined {
    this.context.requireOpen();
    const { runtime, pools } = this.context;
    const { carveOut } = pools.sizes;
    return carveOut === undefined
      ? runtime.memory?.()
      : { freeBytes: pools.roomFor('device'), totalBytes: carveOut };
  }

  /** `name` names it in reports. By default it is the device's, numbered after the first. */
  createStream(name?: string): Stream {
    return this.context.call('Device.createStream', () => {
      this.#streamsMade += 1;
      const numbered = this.#streamsMade === 1 ? this.name : `${this.name}#${this.#streamsMade}`;
      return new Stream(this.context, this.#streams, requireString('a name', name ?? numbered));
    });
  }

  /**
   * Lets earlier calls finish and waits for all work. It then frees everything made from the device,
   * schedulers included.
   */
  async dispose(): Promise<void> {
    this.#closing ??= this.context.call('Device.dispose', () => this.#close());
    await this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.dispose();
  }

  async #close(): Promise<void> {
    const { context } = this;
    context.state = 'closing';
    const dependents = Promise.allSettled([...this.dependents].map((end) => end()));
    const earlierCalls = context.callsInFlight.whenAnswered();
    if (earlierCalls) await earlierCalls;
    context.state = 'disposed';
    const waits = await dependents;
    waits.push(...(await Promise.allSettled([...this.#streams].map((stream) => stream.dispose()))));
    for (const buffer of this.#buffers) buffer.release();
    await context.runtime.close();
    throwFirstRejection(waits);
  }
}
