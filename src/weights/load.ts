import { createHash } from 'node:crypto';
import type { DeviceBuffer } from '../device/buffer.js';
import { Device } from '../device/device.js';
import { OutOfMemoryError } from '../errors.js';
import { Allocator, type Placement } from '../memory/allocator.js';
import { type Pool, roomOn } from '../memory/host-room.js';
import { alignUp, mostOf, sumOf } from '../numbers.js';
import { readHost } from '../platform/index.js';
import type { AllocationPolicy } from '../sanitize/options.js';
import { inBytes } from '../text.js';
import { requireInstance } from '../validate.js';
import { infoOf, type Located, Model, openModel } from './model.js';
import type { TensorInfo } from './tensor-info.js';
import {
  checkTransferOptions,
  type Destination,
  slotBytesFor,
  type TransferOptions,
  transfer,
} from './transfer.js';

/** An allocation takes whole pages, so small tensors share buffers of up to this size. */
const sharedBytes = 4 * 2 ** 20;
const tensorAlignment = 256;

export interface LoadOptions extends TransferOptions {
  /** By default the option `allocation`, or else `overflow` on an integrated GPU. */
  allocation?: AllocationPolicy;
}

export interface LoadedTensor extends TensorInfo {
  /** Small tensors share one, so free them through their `LoadedModel`. */
  buffer: DeviceBuffer;
  /** A multiple of 256. */
  offset: number;
  pool: Pool;
}

/** Tensors on a device. */
export class LoadedModel {
  /** The tensors are in the order of the files. */
  readonly tensors: ReadonlyMap<string, LoadedTensor>;
  readonly #device: Device;
  readonly #allocator: Allocator;

  /** @internal */
  constructor(device: Device, allocator: Allocator, destinations: readonly Destination[]) {
    this.#device = device;
    this.#allocator = allocator;
    this.tensors = new Map(
      destinations.map(({ tensor, buffer, offset }) => [
        tensor.name,
        { ...infoOf(tensor), buffer, offset, pool: buffer.type as Pool },
      ]),
    );
  }

  get placements(): Placement[] {
    return this.#allocator.placements;
  }

  /** Each tensor's SHA-256, in hex, of the bytes that the device has now. */
  checksums(): Promise<Map<string, string>> {
    return this.#device.lifetime.callToTheEnd(() => this.#checksums());
  }

  async #checksums(): Promise<Map<string, string>> {
    const largest = mostOf([...this.tensors.values()], ({ bytes }) => bytes);
    const staging = this.#device.allocate(
      'pinned',
      Math.min(largest, slotBytesFor(this.#device)),
      'checksum staging',
    );
    const stream = this.#device.createStream(`${this.#device.name} checksums`);
    const sums = new Map<string, string>();
    try {
      for (const { name, buffer, offset, bytes } of this.tensors.values()) {
        const hash = createHash('sha256');
        for (let done = 0; done < bytes; done += staging.size) {
          const size = Math.min(staging.size, bytes - done);
          stream.copy(buffer, staging, { fromOffset: offset + done, size });
          await stream.synchronize();
          staging.lend('reads', { size }, (part) => void hash.update(part));
        }
        sums.set(name, hash.digest('hex'));
      }
    } finally {
      await stream.dispose().finally(() => staging.release());
    }
    return sums;
  }

  /** Frees every buffer at once. Wait first for any work that uses them. */
  free(): void {
    freeAll(this.tensors.values());
  }
}

function freeAll(holders: Iterable<{ buffer: DeviceBuffer }>): void {
  for (const { buffer } of holders) if (!buffer.isFreed) buffer.release();
}

/** Runs of tensors that share a buffer. */
function groupsOf(
  tensors: readonly Located[],
  most: number,
): { size: number; members: Omit<Destination, 'buffer'>[] }[] {
  const groups: ReturnType<typeof groupsOf> = [];
  for (const tensor of tensors) {
    let last = groups.at(-1);
    if (!last || alignUp(last.size, tensorAlignment) + tensor.bytes > most) {
      last = { size: 0, members: [] };
      groups.push(last);
    }
    const offset = alignUp(last.size, tensorAlignment);
    last.members.push({ tensor, offset });
    last.size = offset + tensor.bytes;
  }
  return groups;
}

/** @internal The virtual device's memory is the host's, which the system may grant whether or not it is there. */
export function requireRamIfVirtual(
  device: Device,
  model: Model,
  tensors: readonly Located[],
): void {
  const bytes = sumOf(tensors, (tensor) => tensor.bytes);
  const room = device.info.kind === 'virtual' ? roomOn(readHost()) : null;
  if (room === null || bytes <= room) return;
  throw new OutOfMemoryError(
    `${device.name} has no room for the ${inBytes(bytes)} of ${model.path}: its memory is the host's, which has ${inBytes(room)} to spare. Free some memory, or load fewer tensors`,
  );
}

async function load(model: Model, device: Device, options: LoadOptions): Promise<LoadedModel> {
  const allocator = new Allocator(device, options.allocation);
  const tensors = model.choose(options.only);
  requireRamIfVirtual(device, model, tensors);
  // In a small pool, one buffer must not take more into managed memory than has to go.
  const most = Math.min(sharedBytes, (device.memory()?.totalBytes ?? Infinity) / 64);
  const destinations: Destination[] = [];
  try {
    // All of it before the first read, so that a model that does not fit is refused at once.
    for (const { size, members } of groupsOf(tensors, most)) {
      const others = members.length > 1 ? ` and ${members.length - 1} more` : '';
      const buffer = allocator.allocate(size, `${members[0]?.tensor.name}${others}`);
      for (const member of members) destinations.push({ ...member, buffer });
    }
    await transfer(device, destinations, options);
  } catch (error) {
    freeAll(destinations);
    throw error;
  }
  return new LoadedModel(device, allocator, destinations);
}

/**
 * Streams a model into buffers of `device`. It never maps a file, takes at most 32 MiB of staging
 * memory, and leaves the page cache as it was. If it fails, nothing stays allocated.
 */
export async function loadModel(
  source: string | Model,
  device: Device,
  options: LoadOptions = {},
): Promise<LoadedModel> {
  requireInstance('the device', device, Device);
  checkTransferOptions(options, 'allocation');
  return device.lifetime.callToTheEnd(() => {
    if (source instanceof Model) return load(source, device, options);
    const model = openModel(source);
    return load(model, device, options).finally(() => model.close());
  });
}
