import { setImmediate } from 'node:timers/promises';
import { elementTypes } from '../device/elements.js';
import { builtInOps } from '../device/kernels/source.js';
import { ifRoom } from '../device/pools.js';
import {
  type Address,
  createDevice,
  type Device,
  type DeviceBuffer,
  type Driver,
  type DriverStream,
  openDevice,
  type Sanitizer,
} from '../index.js';
import { product } from '../numbers.js';
import type { DeviceRecipe, FuzzCase } from './case.js';
import { runKernel } from './sequential.js';

/** A device has far more memory than a case needs, and little enough to fill quickly. */
const deviceMemory = 2 ** 22;

/** Runs each piece of work a turn of the event loop after the one before. */
class TurnStream implements DriverStream<Uint8Array> {
  #tail: Promise<unknown> = Promise.resolve();

  enqueue(work: () => unknown): void {
    this.#tail = this.#tail.then(() => setImmediate()).then(work);
    this.#tail.catch(() => {});
  }

  copy(from: Address<Uint8Array>, to: Address<Uint8Array>, size: number): void {
    this.enqueue(() =>
      to.memory.set(from.memory.subarray(from.offset, from.offset + size), to.offset),
    );
  }

  record(): Promise<unknown> {
    return this.#tail;
  }

  wait(fence: Promise<unknown>): void {
    this.enqueue(() => fence);
  }
}

function driverFor({ kind, lacks }: DeviceRecipe, ordinal: number): Driver<Uint8Array, TurnStream> {
  const op =
    (kernel: string): Driver<Uint8Array, TurnStream>['ops'][string] =>
    (stream, call) => {
      const byRowsOf = kernel === 'set_rows' || kernel === 'argmax' ? call.inputs[0] : call.output;
      const items = product(byRowsOf?.shape.slice(1) ?? []);
      stream.enqueue(() => runKernel({ ...call, kernel, items }));
    };
  const kernels = builtInOps.filter((kernel) => !lacks.includes(kernel));
  return {
    name: `${kind === 'promises' ? 'Promises' : 'HostOnly'}${ordinal}`,
    allocate: kind === 'promises' ? (size) => new Uint8Array(size) : undefined,
    // The other kind leaves bf16 to the CPU.
    types: kind === 'promises' ? elementTypes : undefined,
    createStream: () => new TurnStream(),
    ops: Object.fromEntries(kernels.map((kernel) => [kernel, op(kernel)])),
  };
}

export function openDevices({ devices, timing }: FuzzCase, sanitizer: Sanitizer): Device[] {
  let firstVirtual: Device | undefined;
  return devices.map((recipe, ordinal) => {
    const { kind, peer, lacks } = recipe;
    if (kind !== 'integrated' && kind !== 'discrete') {
      return createDevice(driverFor(recipe, ordinal), { sanitizer });
    }
    const device = openDevice(`virtual:${ordinal}`, {
      ...(peer && firstVirtual ? { peer: firstVirtual } : { timing, sanitizer }),
      integrated: kind === 'integrated',
      hostCompute: false,
      unsupportedOps: lacks,
      memory: deviceMemory,
    });
    firstVirtual ??= device;
    return device;
  });
}

/** Runs `work` while a virtual device has no memory left. */
export async function squeezed(device: Device, work: () => Promise<void>): Promise<void> {
  const ballast: DeviceBuffer[] = [];
  for (let size = deviceMemory; size >= 1 && device.info.kind === 'virtual'; size /= 2) {
    ifRoom(() => ballast.push(device.allocate('device', size, 'ballast')));
  }
  try {
    await work();
  } finally {
    for (const buffer of ballast) buffer.free();
  }
}
