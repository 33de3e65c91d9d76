import { type BufferType, bufferTypes } from '../device/buffer.js';
import { Device } from '../device/device.js';
import { type ElementArray, type ElementType, elementTypes } from '../device/elements.js';
import { FencedRing, RingPool } from '../device/ring.js';
import { ShapeError, UsageError } from '../errors.js';
import { type InputPolicy, resolveOptions } from '../sanitize/options.js';
import { requireChoice, requireInstance, requireOptions, requireString } from '../validate.js';
import { Backend } from './backend.js';
import { Download } from './download.js';
import { Executor } from './executor.js';
import { Graph } from './graph.js';
import { byteSize, checkedShape, isDense } from './layout.js';
import { Leaf } from './leaf.js';
import { MirroredStorage } from './storage/mirrored.js';
import { PinnedStorage, UnfencedStorage } from './storage/pinned.js';
import { ResidentStorage } from './storage/resident.js';
import type { Storage } from './storage/storage.js';
import { Tensor } from './tensor.js';

/** Each defaults to its value in `HOSTFENCE_OPTIONS`. */
export interface SchedulerOptions {
  /** By default `ring` on a device that computes on host memory, and `copy` on any other. */
  inputs?: InputPolicy;
  /** Slots for each input, from 1 to 64. @defaultValue 2 */
  ringDepth?: number;
  /** The most bytes that all rings add to the inputs' own size. @defaultValue 256 MiB */
  ringCap?: number;
}

export interface SchedulerStats {
  computes: number;
  /** Waits that left the device with nothing to do. */
  fullWaits: number;
  /** Writes that had to wait for a slot. */
  slotWaits: number;
  /** What the rings hold now, beyond the inputs' own size. */
  ringBytes: number;
}

function requireHostCompute(device: Device, what: string): void {
  if (device.computesOnHost) return;
  throw new UsageError(
    `${what} needs a device that computes on host memory; open ${device.name} with hostCompute`,
  );
}

/**
 * Runs graphs on one backend: a stream of a device. Calls on a scheduler and on its tensors take
 * effect in the order in which they are made, and no wait blocks the event loop.
 */
export class Scheduler {
  readonly inputs: InputPolicy;
  readonly #backend: Backend;
  readonly #rings: RingPool;
  readonly #ringDepth: number;
  readonly #executor: Executor;
  #computes = 0;

  constructor(device: Device, options: SchedulerOptions = {}) {
    requireInstance('the device', device, Device);
    requireOptions('the options', options, ['inputs', 'ringDepth', 'ringCap']);
    const { inputs, ringDepth, ringCap } = resolveOptions({
      inputs: options.inputs,
      ring_depth: options.ringDepth,
      ring_cap: options.ringCap,
    });
    this.inputs = inputs ?? (device.computesOnHost ? 'ring' : 'copy');
    if (this.inputs !== 'copy') requireHostCompute(device, `inputs '${this.inputs}'`);
    this.#ringDepth = ringDepth;
    this.#rings = new RingPool(device, ringCap);
    this.#backend = new Backend(device);
    this.#executor = new Executor(this.#backend);
  }

  get stats(): SchedulerStats {
    return {
      computes: this.#computes,
      fullWaits: this.#backend.stream.progress.fullWaits,
      slotWaits: this.#rings.slotWaits,
      ringBytes: this.#rings.bytes,
    };
  }

  /** A tensor flagged as an input: the host rewrites it between computes, under the input policy. */
  input<Type extends ElementType>(name: string, type: Type, shape: readonly number[]): Leaf<Type> {
    return this.#backend.call('Scheduler.input', () => this.#leaf(name, type, shape, 'input'));
  }

  /**
   * A weight, or state that ops write into. It starts as zeros, and has one copy: a write to it
   * waits for the device under every policy.
   */
  tensor<Type extends ElementType>(
    name: string,
    type: Type,
    shape: readonly number[],
    options: { buffer?: BufferType } = {},
  ): Leaf<Type> {
    const { buffer = 'device' } = requireOptions('the options', options, ['buffer']);
    requireChoice('a buffer type', buffer, bufferTypes);
    if (buffer === 'pinned') requireHostCompute(this.#backend.device, 'a pinned tensor');
    return this.#backend.call('Scheduler.tensor', () => this.#leaf(name, type, shape, buffer));
  }

  /** Resolves once the graph is submitted. Only the `sync` policy waits for it to finish. */
  async compute(graph: Graph): Promise<void> {
    requireInstance('the graph', graph, Graph);
    await this.#backend.enqueue('Scheduler.compute', async () => {
      const fence = await this.#executor.submit(graph);
      this.#computes += 1;
      if (this.inputs === 'sync') await fence.wait();
    });
  }

  /**
   * Asks for a tensor's value as of this call, without waiting. The tensor is a leaf, a view of
   * one, or an output of the graph that was computed last. Later computes do not change the result.
   */
  download<Type extends ElementType>(tensor: Tensor<Type>): Download<Type> {
    return this.#download('Scheduler.download', tensor);
  }

  /** Downloads a tensor, and waits for it. */
  async read<Type extends ElementType>(tensor: Tensor<Type>): Promise<ElementArray<Type>> {
    const name = 'Scheduler.read';
    return this.#backend.call(name, () => this.#download(name, tensor).read());
  }

  /** Resolves once all work submitted so far is done. */
  async synchronize(): Promise<void> {
    await this.#backend.enqueue('Scheduler.synchronize', () => this.#backend.stream.synchronize());
  }

  /** Waits for its work, then frees its tensors and any downloads that were not read. */
  dispose(): Promise<void> {
    return this.#backend.dispose();
  }

  #leaf<Type extends ElementType>(
    name: string,
    type: Type,
    uncheckedShape: readonly number[],
    place: BufferType | 'input',
  ): Leaf<Type> {
    requireString('a name', name);
    requireChoice('an element type', type, elementTypes);
    const shape = checkedShape(uncheckedShape);
    const storage = this.#createStorage(place, byteSize(type, shape), name);
    this.#backend.storages.add(storage);
    // A result written into a ring's slot, or into a copy, would not be there when next needed.
    const acceptsResults = place !== 'input' && place !== 'host';
    const home = { backend: this.#backend, storage, isInput: place === 'input', acceptsResults };
    return new Leaf({ name, type, shape }, home);
  }

  #createStorage(place: BufferType | 'input', size: number, label: string): Storage {
    const ring = (depth: number): FencedRing => new FencedRing(this.#rings, depth, size, label);
    const kind = place === 'input' ? this.inputs : place;
    switch (kind) {
      case 'direct':
        return new UnfencedStorage(ring(1));
      case 'ring':
        return new PinnedStorage(ring(this.#ringDepth));
      case 'sync':
      case 'pinned':
        return new PinnedStorage(ring(1));
      case 'copy':
      case 'host':
        return new MirroredStorage(this.#backend, size, label);
      case 'device':
      case 'managed':
        return new ResidentStorage(this.#backend, kind, size, label);
    }
  }

  #download<Type extends ElementType>(call: string, tensor: Tensor<Type>): Download<Type> {
    requireInstance('the tensor', tensor, Tensor);
    if (!isDense(tensor.layout)) {
      throw new ShapeError(`${tensor} is not contiguous; make ops.contiguous of it an output`);
    }
    const transfer = this.#backend.enqueue(call, () => this.#executor.startTransfer(tensor));
    return new Download(this.#backend, tensor.type, transfer);
  }
}
