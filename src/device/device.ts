import { throwFirstRejection } from '../promises.js';
import type { Sanitizer } from '../sanitize/sanitizer.js';
import { requireChoice, requireCount, requireString } from '../validate.js';
import type { Adapter, DeviceMemory } from './adapter.js';
import { DeviceBuffer } from './buffer.js';
import { type BufferType, bufferTypes } from './buffer-type.js';
import type { DeviceInfo } from './info.js';
import { Lifetime } from './lifetime.js';
import { Pools } from './pools.js';
import { Stream } from './stream.js';

/** @internal What a device is made from. */
export interface Parts extends Pick<Device, 'name' | 'info' | 'sanitizer' | 'adapter'> {
  pools?: Pools;
}

/** A GPU, real or virtual, from `openDevice`; or a device of your own, from `createDevice`. */
export class Device {
  readonly name: string;
  readonly info: DeviceInfo;
  /** Whether a scheduler may have it compute on pinned memory in place. */
  readonly computesOnHost: boolean;
  /** If `auto` chose the virtual device: why each kind of GPU was passed over. */
  readonly passedOver: readonly string[];
  /** The sanitizer that checks the device, if checking is on. */
  readonly sanitizer: Sanitizer | undefined;
  /** @internal */
  readonly adapter: Adapter;
  /** @internal */
  readonly pools: Pools;
  /** @internal */
  readonly lifetime: Lifetime;
  readonly #buffers = new Set<DeviceBuffer>();
  readonly #streams = new Set<Stream>();
  #streamsMade = 0;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(parts: Parts, computesOnHost: boolean, passedOver: readonly string[] = []) {
    this.name = parts.name;
    this.info = Object.freeze(parts.info);
    this.computesOnHost = computesOnHost;
    this.passedOver = passedOver;
    this.sanitizer = parts.sanitizer;
    this.adapter = parts.adapter;
    this.pools = parts.pools ?? new Pools();
    this.lifetime = new Lifetime(parts.name, parts.sanitizer?.session);
  }

  /** Allocates zeroed memory, which `label` names in reports. */
  allocate(type: BufferType, size: number, label = 'unnamed'): DeviceBuffer {
    requireChoice('a buffer type', type, bufferTypes);
    requireCount('a size', size);
    requireString('a label', label);
    return this.lifetime.call(
      'Device.allocate',
      () => new DeviceBuffer(this, this.#buffers, { type, size, label }),
    );
  }

  /** What the device's runtime says of its memory. A device of your own gives `undefined`. */
  memory(): DeviceMemory | undefined {
    this.lifetime.requireOpen();
    const { adapter, pools } = this;
    const { carveOut } = pools.sizes;
    return carveOut === undefined
      ? adapter.memory?.()
      : { freeBytes: pools.roomFor('device'), totalBytes: carveOut };
  }

  /** `name` names it in reports. By default it is the device's, numbered after the first. */
  createStream(name?: string): Stream {
    return this.lifetime.call('Device.createStream', () => {
      this.#streamsMade += 1;
      const numbered = this.#streamsMade === 1 ? this.name : `${this.name}#${this.#streamsMade}`;
      return new Stream(this, this.#streams, requireString('a name', name ?? numbered));
    });
  }

  /**
   * Lets earlier calls finish and waits for all work. It then frees everything made from the device,
   * schedulers included.
   */
  async dispose(): Promise<void> {
    this.#closing ??= this.lifetime.call('Device.dispose', () => this.#close());
    await this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.dispose();
  }

  async #close(): Promise<void> {
    const { lifetime } = this;
    lifetime.state = 'closing';
    const dependents = Promise.allSettled([...lifetime.dependents].map((end) => end()));
    const earlierCalls = lifetime.callsInFlight.whenAnswered();
    if (earlierCalls) await earlierCalls;
    lifetime.state = 'disposed';
    const waits = await dependents;
    waits.push(...(await Promise.allSettled([...this.#streams].map((stream) => stream.dispose()))));
    for (const buffer of this.#buffers) buffer.release();
    await this.adapter.close();
    throwFirstRejection(waits);
  }
}
