import type { DeviceBuffer } from '../device/buffer.js';
import { Device } from '../device/device.js';
import { DeviceError, OutOfMemoryError } from '../errors.js';
import { type AllocationPolicy, resolveOptions } from '../sanitize/options.js';
import { inBytes } from '../text.js';
import { requireCount, requireInstance, requireString, show } from '../validate.js';
import { hostRoomFor, type Pool } from './host-room.js';

/** HIP and CUDA both have this code for a call that the system does not support. */
const notSupported = 801;
const makeRoom = 'Free some memory or use a smaller model';

/** One live allocation, and where it went. */
export interface Placement {
  device: string;
  label: string;
  bytes: number;
  pool: Pool;
}

/** Chooses between a device's own memory and managed memory, which is the host's RAM. */
export class Allocator {
  readonly policy: AllocationPolicy;
  readonly #device: Device;
  readonly #buffers = new Set<DeviceBuffer>();
  #sweepAt = 0;

  /** `policy` is by default the option `allocation`, or else `overflow` on an integrated GPU. */
  constructor(device: Device, policy?: AllocationPolicy) {
    requireInstance('the device', device, Device);
    // A driver of one's own has only one kind of memory.
    const overflows = device.info.integrated && device.info.kind !== 'custom';
    this.policy =
      resolveOptions({ allocation: policy }).allocation ?? (overflows ? 'overflow' : 'device');
    this.#device = device;
  }

  /** The live allocations, oldest first. */
  get placements(): Placement[] {
    const live = [...this.#buffers].filter(({ isFreed }) => !isFreed);
    return live.map(({ label, size, type }) => ({
      device: this.#device.name,
      label,
      bytes: size,
      pool: type as Pool,
    }));
  }

  /** Throws an `OutOfMemoryError` that says what each pool had, and what to change. */
  allocate(size: number, label = 'unnamed'): DeviceBuffer {
    return this.allocateAs(this.policy, size, label);
  }

  /** @internal */
  allocateAs(policy: AllocationPolicy, size: number, label: string): DeviceBuffer {
    requireCount('a size', size);
    requireString('a label', label);
    let cause: DeviceError | undefined;
    // Where the room is unknown, the device alone decides on its own memory.
    const roomInRam = hostRoomFor(this.#device, 'device');
    const lacksRam = size > (roomInRam ?? Infinity);
    try {
      if (policy !== 'managed' && !lacksRam) return this.#take('device', size, label);
    } catch (error) {
      if (!(error instanceof OutOfMemoryError)) throw error;
      cause = error;
    }
    const hostRoom = hostRoomFor(this.#device, 'managed');
    let managedFailure: DeviceError | undefined;
    try {
      if (policy !== 'device' && size <= (hostRoom ?? -1))
        return this.#take('managed', size, label);
    } catch (error) {
      // Any error of the runtime's counts, because it may not support managed memory at all.
      if (!(error instanceof DeviceError)) throw error;
      managedFailure = error;
    }
    const noRoom = `${this.#device.name} has no room for ${inBytes(size)} of ${show(label)} under allocation=${policy}`;
    if (lacksRam) {
      const why = `its device memory is the host's RAM, of which ${inBytes(roomInRam ?? 0)} can be spared`;
      throw new OutOfMemoryError(`${noRoom}: ${why}. ${makeRoom}`);
    }
    const why = this.#refusal(policy, size, hostRoom, { device: cause, managed: managedFailure });
    const { call, code } = cause ?? managedFailure ?? {};
    throw Object.assign(
      new OutOfMemoryError(`${noRoom}: ${why}`, { cause: cause ?? managedFailure }),
      call && { call, code },
    );
  }

  #take(pool: Pool, size: number, label: string): DeviceBuffer {
    const buffer = this.#device.allocate(pool, size, label);
    if (this.#buffers.add(buffer).size > this.#sweepAt) {
      for (const other of this.#buffers) if (other.isFreed) this.#buffers.delete(other);
      this.#sweepAt = 2 * this.#buffers.size + 16;
    }
    return buffer;
  }

  #refusal(
    policy: AllocationPolicy,
    size: number,
    hostRoom: number | null,
    failures: Record<Pool, DeviceError | undefined>,
  ): string {
    const device = this.#device;
    const own = device.memory();
    const pools = [
      own
        ? `device memory has ${inBytes(own.freeBytes)} free of ${inBytes(own.totalBytes)}`
        : `${inBytes(device.pools.used.device)} of device memory is in use`,
      hostRoom === null
        ? "the host's room for managed memory is unknown"
        : `the host has ${inBytes(hostRoom)} to spare for managed memory`,
    ];
    // A runtime or a driver has words of its own to add, and the virtual device has none.
    for (const [pool, failure] of Object.entries(failures)) {
      if (failure?.call || failure?.cause)
        pools.push(`${pool} memory was refused (${failure.message})`);
    }

    if (failures.managed?.code === notSupported)
      pools.push('this runtime has no managed memory, so nothing can overflow');

    const couldOverflow =
      policy === 'device' && device.info.kind !== 'custom' && size <= (hostRoom ?? -1);
    const fitsDevice = policy === 'managed' && own && size <= own.freeBytes;
    const larger = device.info.integrated
      ? ', or give the GPU more memory as `hostfence doctor` advises'
      : '';
    const change = couldOverflow || fitsDevice ? 'Set allocation=overflow' : makeRoom;
    return `${pools.join('; ')}. ${change}${larger}`;
  }
}
