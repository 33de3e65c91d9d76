import { DisposedError, OutOfMemoryError, UsageError } from '../errors.js';
import type { Sanitizer } from '../sanitize/sanitizer.js';
import { during } from '../sanitize/session.js';
import { CallsInFlight } from './calls-in-flight.js';
import { Pools } from './pools.js';
import type { Runtime } from './runtime.js';

export interface DeviceInfo {
  /** `custom` is a device from `createDevice`. */
  kind: 'virtual' | 'hip' | 'cuda' | 'custom';
  /** The model, as the runtime names it. */
  description: string;
  /** What kernels are compiled for, such as `gfx1151`. */
  architecture: string;
  /** Such as `HIP 7.2`. */
  runtime: string;
  /** The path of the runtime's library. */
  library: string;
  /** Whether it shares the host's memory. */
  integrated: boolean;
  /** Its PCI address, or empty. */
  pci: string;
}

/** @internal What a device shares with its buffers, streams and fences. */
export class Context {
  readonly info: DeviceInfo;
  /** Those of its schedulers, and its loads. While it is `closing`, it stays usable for them. */
  readonly callsInFlight: CallsInFlight = new CallsInFlight();
  /** Each frees memory that is kept only for speed, and says whether there was any. */
  readonly reclaimers: Set<() => boolean> = new Set();
  state: 'open' | 'closing' | 'disposed' = 'open';

  /** Devices of one `family` can wait for each other's fences, and copy each other's memory. */
  constructor(
    readonly name: string,
    info: DeviceInfo,
    readonly runtime: Runtime,
    readonly sanitizer: Sanitizer | undefined,
    readonly family: unknown = runtime,
    readonly pools: Pools = new Pools(),
  ) {
    this.info = Object.freeze(info);
  }

  /** Runs `body` as the user's call `name`, on a device that is still open. */
  call<T>(name: string, body: () => T): T {
    this.requireOpen();
    return during(this.sanitizer?.session, name, body);
  }

  /** Runs a call that takes several steps, and that a later `dispose` must not cut short. */
  async callToTheEnd<T>(body: () => Promise<T>): Promise<T> {
    this.requireNotClosing();
    this.callsInFlight.begin();
    try {
      return await body();
    } finally {
      this.callsInFlight.end();
    }
  }

  requireOpen(): void {
    if (this.state === 'disposed') this.requireNotClosing();
  }

  requireNotClosing(): void {
    if (this.state !== 'open') throw new DisposedError(`device ${this.name} is disposed`);
  }

  /** Runs `allocate`. If memory is short and some can be reclaimed, it tries once more. */
  reclaiming<T>(allocate: () => T): T {
    try {
      return allocate();
    } catch (error) {
      if (!(error instanceof OutOfMemoryError)) throw error;
      if ([...this.reclaimers].filter((reclaim) => reclaim()).length === 0) throw error;
      return allocate();
    }
  }

  /** A device is its own peer. Work that two checkers each saw half of would be checked by neither. */
  isPeerOf(other: Context): boolean {
    return this.family === other.family && this.sanitizer === other.sanitizer;
  }

  /** Whether this device's streams can copy memory that `owner` allocated. */
  reaches(owner: Context, onHost: boolean): boolean {
    const shared = onHost && this.runtime.usesAnyHostMemory && this.sanitizer === owner.sanitizer;
    return shared || this.isPeerOf(owner);
  }

  refuseForeign(what: string): never {
    throw new UsageError(`${what} belongs to another device, which is no peer of ${this.name}`);
  }
}
