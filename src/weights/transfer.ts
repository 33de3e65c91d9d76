// Moves tensors from files to a device, through a small ring of pinned staging slots.

import type { DeviceBuffer } from '../device/buffer.js';
import type { Device } from '../device/device.js';
import { FencedRing } from '../device/fenced-ring.js';
import { entryOf } from '../maps.js';
import { alignUp, mostOf, sumOf } from '../numbers.js';
import { requireFunction, requireInstance, requireOptions } from '../validate.js';
import type { Located, TensorChoice } from './model.js';
import { BulkReader, blockBytes, type SourceFile } from './source-file.js';

const slotBytes = 8 * 2 ** 20;
/** The ring has as many slots as Node's thread pool runs reads at once. */
const depth = 4;
/** Unwanted bytes up to this many are cheaper to read than to skip. */
const longestGap = 2 ** 18;

export interface TransferOptions {
  /** By default, every tensor. */
  only?: TensorChoice;
  /** Stops the load, which frees all that it had allocated and rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Called as the bytes arrive on the device. */
  onProgress?(progress: { loadedBytes: number; totalBytes: number }): void;
}

/** @internal */
export interface Destination {
  tensor: Located;
  buffer: DeviceBuffer;
  offset: number;
}

/** One read of a file, and where its parts go. */
interface Window {
  file: SourceFile;
  position: number;
  size: number;
  pieces: { buffer: DeviceBuffer; fromOffset: number; toOffset: number; size: number }[];
}

function windowsOf(destinations: readonly Destination[], most: number): Window[] {
  const windows: Window[] = [];
  for (const { tensor, buffer, offset } of destinations) {
    for (let done = 0; done < tensor.bytes; ) {
      const next = tensor.position + done;
      let last = windows.at(-1);
      if (
        last?.file !== tensor.file ||
        next >= last.position + Math.min(most, last.size + longestGap)
      ) {
        last = { file: tensor.file, position: next - (next % blockBytes), size: 0, pieces: [] };
        windows.push(last);
      }
      const fromOffset = next - last.position;
      const size = Math.min(tensor.bytes - done, most - fromOffset);
      last.pieces.push({ buffer, fromOffset, toOffset: offset + done, size });
      last.size = fromOffset + size;
      done += size;
    }
  }
  return windows;
}

/** @internal Call it before anything is allocated. `ownKey` is the one option that the caller adds. */
export function checkTransferOptions(options: TransferOptions, ownKey: string): void {
  const keys = ['only', 'signal', 'onProgress', ownKey] as (keyof TransferOptions)[];
  const { signal, onProgress } = requireOptions(options, keys);
  if (signal !== undefined) requireInstance('signal', signal, AbortSignal);
  if (onProgress !== undefined) requireFunction('onProgress', onProgress);
  signal?.throwIfAborted();
}

/** @internal A staging slot's size. It is smaller only where memory is nearly out, or small. */
export function slotBytesFor(device: Device): number {
  // On some runtimes pinned memory comes out of the device's own pool.
  const room = Math.min(device.pools.roomFor('pinned'), device.memory()?.totalBytes ?? Infinity);
  const share = Math.min(slotBytes, room / (2 * depth));
  return Math.max(blockBytes, share - (share % blockBytes));
}

/** @internal Once this settles, in either way, no work of its own uses the destinations. */
export async function transfer(
  device: Device,
  destinations: readonly Destination[],
  { signal, onProgress }: TransferOptions,
): Promise<void> {
  const totalBytes = sumOf(destinations, ({ tensor }) => tensor.bytes);
  let loadedBytes = 0;
  onProgress?.({ loadedBytes, totalBytes });
  const windows = windowsOf(destinations, slotBytesFor(device));
  if (windows.length === 0) return;

  const largest = mostOf(windows, ({ size }) => size);
  const slotSize = alignUp(largest, blockBytes);
  const ring = new FencedRing({
    allocate: () => device.allocate('pinned', slotSize, 'load staging'),
    free: (slot) => slot.release(),
    ...{ slotSize, depth, cap: depth * slotSize },
  });
  const readers = new Map<SourceFile, BulkReader>();
  // V8 counts each new view as that much new memory, and would collect garbage all the way through.
  const views = new Map<DeviceBuffer, Uint8Array>();
  const underWay = new Map<DeviceBuffer, Promise<unknown>>();
  const failures: unknown[] = [];
  const stream = device.createStream(`${device.name} load`);

  const carry = async (
    slot: DeviceBuffer,
    { file, position, size, pieces }: Window,
  ): Promise<void> => {
    const reader = entryOf(readers, file, () => new BulkReader(file));
    const view = entryOf(views, slot, () => slot.map());
    const aligned = alignUp(size, blockBytes);
    // The kernel makes the write, where no guard can see it.
    slot.declareWrite(aligned);
    await reader.read(view.subarray(0, aligned), position, size);
    for (const { buffer, ...range } of pieces) stream.copy(slot, buffer, range);
    await stream.synchronize();
    for (const piece of pieces) loadedBytes += piece.size;
    if (failures.length === 0 && !signal?.aborted) onProgress?.({ loadedBytes, totalBytes });
  };

  try {
    for (const window of windows) {
      const slot = await ring.acquire();
      if (failures.length > 0 || signal?.aborted) break;
      // The slot's fence covers the read too. It never rejects, so that the ring frees every slot.
      const carried = carry(slot, window).catch((error: unknown) => failures.push(error));
      underWay.set(slot, carried);
      ring.releaseAt(carried);
    }
  } finally {
    await Promise.all(underWay.values());
    // The stream ends first: after a wait that timed out, only that lets its slots go.
    const ends = [
      () => stream.dispose(),
      () => ring.dispose(),
      ...[...readers.values()].map((reader) => () => reader.close()),
    ];
    for (const end of ends) await end().catch((error: unknown) => failures.push(error));
  }
  if (failures.length > 0) throw failures[0];
  signal?.throwIfAborted();
}
