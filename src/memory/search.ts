import { setTimeout } from 'node:timers/promises';
import type { DeviceBuffer } from '../device/buffer.js';
import { Device } from '../device/device.js';
import { ifRoom } from '../device/pools.js';
import { readHost, searchMarginBytes } from '../platform/index.js';
import { requireCount, requireInstance, requireOptions } from '../validate.js';
import { roomOn } from './host-room.js';

const chunkBytes = 8 * 2 ** 20;
/** Sizes are told apart to this fraction of the bound. */
const steps = 256;
/** A runtime frees in the background. */
const freeingMs = 2000;

export interface SearchOptions {
  /** @defaultValue 30000 */
  timeLimitMs?: number;
  /** The most to try. */
  mostBytes?: number;
  /** For an integrated GPU: the free part of a carve-out that it allocates from, which costs the host nothing. */
  carveOutBytes?: number;
}

export interface SearchResult {
  /** The largest allocation that was written and read back whole. */
  bytes: number;
  /** The search tried no allocation larger than this. */
  boundBytes: number;
  /** What kept the allocation from being larger. */
  limitedBy: 'allocation' | 'corruption' | 'memory' | 'time';
}

/** Every word differs from its neighbours, and every page from all others, so that aliases show. */
class Pattern {
  readonly #words: Uint32Array;

  constructor(size: number) {
    this.#words = Uint32Array.from({ length: Math.ceil(size / 4) }, (_, i) =>
      Math.imul(i + 1, 0x9e3779b1),
    );
  }

  at(offset: number, size: number): Buffer {
    for (let i = 0; i < this.#words.length; i += 1024)
      this.#words[i] = offset / 4096 + i / 1024 + 1;
    return Buffer.from(this.#words.buffer, 0, size);
  }
}

/** A driver may take its pages only as they are written, and other programs take some meanwhile. */
function isHostNearlyFull(): boolean {
  const { availableBytes, commitFreeBytes } = readHost();
  const left = Math.min(availableBytes ?? 0, commitFreeBytes ?? Infinity);
  return left < 16 * chunkBytes + searchMarginBytes / 2;
}

class Search {
  verified = 0;
  limitedBy: SearchResult['limitedBy'] = 'memory';
  readonly bound: number;
  readonly #device: Device;
  readonly #deadline: number;
  readonly #carveOutBytes: number;
  readonly #staging: DeviceBuffer;

  constructor(
    device: Device,
    { timeLimitMs = 30_000, mostBytes, carveOutBytes = 0 }: SearchOptions,
  ) {
    this.#device = device;
    this.#deadline = performance.now() + requireCount('timeLimitMs', timeLimitMs);
    this.#carveOutBytes = requireCount('carveOutBytes', carveOutBytes);
    const most = mostBytes === undefined ? Infinity : requireCount('mostBytes', mostBytes);
    // In a small pool, staging must not be what fills it.
    const staged = Math.min(
      chunkBytes,
      (device.memory()?.freeBytes ?? Infinity) / 64,
      device.pools.roomFor('pinned'),
    );
    this.#staging = device.allocate('pinned', Math.max(4096, staged - (staged % 4096)), 'search');
    this.bound = Math.min(most, this.#room());
  }

  async run(): Promise<void> {
    try {
      // Allocating is quick and verifying slow, so the first narrows down what the second tries.
      const granted = await this.#largest(0, this.bound, (size) => this.#try(size, false));
      const holds = (size: number): Promise<boolean> => this.#try(size, true);
      // Smaller sizes are verified first, so that there is an answer if time runs out.
      let size = Math.min(granted, 8 * chunkBytes);
      while (size < granted && (await holds(size))) size = Math.min(granted, 4 * size);
      await this.#largest(this.verified, size, holds);
    } finally {
      this.#staging.free();
    }
  }

  /** What the device can take now without starving the host. */
  #room(): number {
    const { kind, integrated } = this.#device.info;
    const hasOwnRam = !integrated && (kind === 'hip' || kind === 'cuda');
    if (hasOwnRam) return this.#device.memory()?.totalBytes ?? 0;
    const onHost = Math.max(0, (roomOn(readHost()) ?? 0) - searchMarginBytes);
    return onHost + (kind === 'virtual' ? 0 : this.#carveOutBytes);
  }

  #isLate(): boolean {
    if (performance.now() >= this.#deadline) this.limitedBy = 'time';
    return this.limitedBy === 'time';
  }

  async #largest(
    from: number,
    to: number,
    works: (size: number) => Promise<boolean>,
  ): Promise<number> {
    if (to === from || (await works(to))) return to;
    let [low, high] = [from, to];
    while (high - low > Math.max(4096, low / steps) && !this.#isLate()) {
      const middle = low + 4096 * Math.ceil((high - low) / 8192);
      if (await works(middle)) low = middle;
      else high = middle;
    }
    return low;
  }

  async #try(size: number, verifies: boolean): Promise<boolean> {
    // The bound itself moves a little with every reading.
    const isTight = (): boolean => size > this.#room() + this.bound / steps;
    for (
      const until = performance.now() + freeingMs;
      isTight() && performance.now() < until && !this.#isLate();
    ) {
      await setTimeout(20);
    }
    if (this.#isLate()) return false;
    if (isTight()) return this.#fail('memory');

    const buffer = ifRoom(() => this.#device.allocate('device', size, 'search'));
    if (!buffer) return this.#fail('allocation');
    try {
      return !verifies || (await this.#verify(buffer));
    } finally {
      buffer.free();
    }
  }

  #fail(cause: SearchResult['limitedBy']): false {
    if (this.limitedBy !== 'corruption') this.limitedBy = cause;
    return false;
  }

  async #verify(buffer: DeviceBuffer): Promise<boolean> {
    const staging = this.#staging;
    const pattern = new Pattern(staging.size);
    const stream = this.#device.createStream('search');
    try {
      // All of it is written before any is read, or two addresses of one page would pass.
      for (const isWriting of [true, false]) {
        for (let offset = 0; offset < buffer.size; offset += staging.size) {
          if (this.#isLate()) return false;
          if (isWriting && isHostNearlyFull()) return this.#fail('memory');
          const size = Math.min(staging.size, buffer.size - offset);
          const expected = pattern.at(offset, size);
          if (isWriting) staging.write((bytes) => bytes.set(expected));
          if (isWriting) stream.copy(staging, buffer, { toOffset: offset, size });
          else stream.copy(buffer, staging, { fromOffset: offset, size });
          await stream.synchronize();
          if (!isWriting && !staging.lend('reads', { size }, (bytes) => expected.equals(bytes)))
            return this.#fail('corruption');
        }
      }
    } finally {
      await stream.dispose();
    }
    this.verified = Math.max(this.verified, buffer.size);
    return true;
  }
}

/**
 * Finds the largest allocation of device memory by making it. That takes most of the machine's free
 * memory for a while. One wait for a hung GPU can outlast the time limit, up to its `waitTimeoutMs`.
 */
export async function findLargestAllocation(
  device: Device,
  options: SearchOptions = {},
): Promise<SearchResult> {
  requireInstance('the device', device, Device);
  requireOptions(options, ['timeLimitMs', 'mostBytes', 'carveOutBytes']);
  const search = new Search(device, options);
  await search.run();
  return { bytes: search.verified, boundBytes: search.bound, limitedBy: search.limitedBy };
}
