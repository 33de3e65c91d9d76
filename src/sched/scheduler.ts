import { type BufferType, bufferTypes, isOnHost } from '../device/buffer.js';
import type { Device } from '../device/device.js';
import { type ElementArray, type ElementType, elementTypes } from '../device/elements.js';
import { openCpu } from '../device/open.js';
import { RingBudget } from '../device/ring.js';
import { ShapeError, throwFirstRejection } from '../errors.js';
import type { Placement } from '../memory/allocator.js';
import type { InputPolicy } from '../sanitize/options.js';
import { chosenSanitizer } from '../sanitize/shared.js';
import { requireChoice, requireInstance, requireOptions, requireString } from '../validate.js';
import { requireRamIfVirtual } from '../weights/load.js';
import { Model } from '../weights/model.js';
import { checkTransferOptions, type TransferOptions, transfer } from '../weights/transfer.js';
import { Backend } from './backend.js';
import { CallQueue } from './call-queue.js';
import { Download } from './download.js';
import { Executor } from './executor.js';
import { Graph } from './graph.js';
import { byteSize, checkedShape } from './layout.js';
import { Leaf } from './leaf.js';
import { DeviceStorage } from './memory/device-storage.js';
import type { FencedBuffer } from './memory/fenced-buffer.js';
import { Heap } from './memory/heap.js';
import { HostStorage, UnfencedStorage } from './memory/host-storage.js';
import { createWorkspaces, type Workspace } from './memory/region.js';
import type { Storage } from './memory/storage.js';
import { backendFor, type Machine } from './planning/machine.js';
import { Plan } from './planning/plan.js';
import { checkedDevices, type SchedulerOptions, settingsFor } from './settings.js';
import { type BackendChoice, checkedChoice, Tensor } from './tensor.js';
import { leafFor } from './weights.js';

export interface SchedulerStats {
  computes: number;
  /** Waits that left a device with nothing to do. */
  fullWaits: number;
  /** Writes that found no free slot. */
  slotWaits: number;
  /** What the rings hold now, beyond their first slots. */
  ringBytes: number;
}

export interface TensorOptions {
  /** By default, the first device. */
  on?: BackendChoice;
  /** By default `device`, or host memory on a backend that has no other. */
  buffer?: BufferType;
}

/**
 * Runs graphs on a stream of each of its devices, in order of priority, and last on the CPU. Calls
 * on a scheduler and on its tensors take effect in the order in which they are made, and no wait
 * blocks the event loop.
 */
export class Scheduler {
  readonly inputs: InputPolicy;
  readonly #ringDepth: number;
  readonly #machine: Machine;
  readonly #first: Backend;
  readonly #heap: Heap;
  readonly #calls: CallQueue;
  readonly #executor: Executor;
  #computes = 0;

  constructor(devices: Device | readonly Device[], options: SchedulerOptions = {}) {
    const given = checkedDevices(devices);
    const { inputs, ringDepth, ringCap, pipelineCopies, offloadRows } = settingsFor(given, options);
    const sanitizer = given[0] ? given[0].sanitizer : chosenSanitizer(undefined);
    const copies = inputs === 'copy';
    const cpu = new Backend(openCpu(sanitizer), true, copies, undefined);
    const backends = [
      ...given.map((device) => new Backend(device, false, copies, options.allocation)),
      cpu,
    ];
    for (const backend of backends) backend.others = backends.filter((other) => other !== backend);
    this.inputs = inputs;
    this.#ringDepth = inputs === 'ring' ? ringDepth : 1;
    this.#first = backends[0] ?? cpu;
    this.#heap = new Heap(new RingBudget(ringCap, sanitizer));
    this.#calls = new CallQueue([...given, cpu.device], () => this.#heap.sweep());
    const depths = { exchange: ringDepth, inbox: pipelineCopies };
    const workspaces = createWorkspaces(this.#heap, backends, depths);
    this.#machine = {
      backends,
      cpu,
      offloadRows,
      uploadsBlock: copies,
      workspaceOf: (backend) => workspaces.get(backend) as Workspace,
      storageOf: (leaf) => leaf.storageIn(this.#calls),
    };
    this.#executor = new Executor(this.#machine, this.#heap);
    for (const device of given) device.dependents.add(this.#close);
  }

  get stats(): SchedulerStats {
    const devices = this.#machine.backends.filter(({ isCpu }) => !isCpu);
    const { slotWaits, bytes } = this.#heap.budget;
    return {
      computes: this.#computes,
      fullWaits: devices.reduce((sum, { stream }) => sum + stream.progress.fullWaits, 0),
      slotWaits,
      ringBytes: bytes,
    };
  }

  /** Each live allocation of device or managed memory, and which of the two it is in. */
  get placements(): Placement[] {
    return this.#machine.backends.flatMap(({ allocator }) => allocator.placements);
  }

  /** A tensor flagged as an input: the host rewrites it between computes, under the input policy. */
  input<Type extends ElementType>(name: string, type: Type, shape: readonly number[]): Leaf<Type> {
    const Kind = this.inputs === 'direct' ? UnfencedStorage : HostStorage;
    return this.#leaf(
      'input',
      { name, type, shape },
      (size) => new Kind(this.#heap, this.#first.hostMemory, size, name, this.#ringDepth),
    );
  }

  /**
   * A weight, or state that ops write into. It starts as zeros, and has one copy: a write to it
   * waits for the work that uses it under every policy.
   */
  tensor<Type extends ElementType>(
    name: string,
    type: Type,
    shape: readonly number[],
    options: TensorOptions = {},
  ): Leaf<Type> {
    const { on } = requireOptions('the options', options, ['on', 'buffer']);
    const owner = on === undefined ? this.#first : backendFor(this.#machine, checkedChoice(on));
    const { buffer = owner.memory.type } = options;
    const types = owner.worksInHostMemory ? [...new Set(['host', owner.memory.type])] : bufferTypes;
    requireChoice(`a buffer type of ${owner.name}`, buffer, types);
    const space = { owner, type: buffer };
    return this.#leaf('tensor', { name, type, shape }, (size) =>
      isOnHost(buffer)
        ? new HostStorage(this.#heap, space, size, name, 1)
        : new DeviceStorage(this.#heap, space, size, name),
    );
  }

  /**
   * Streams a model's tensors into new leaves, as `loadModel` does into buffers. A tensor that is
   * not F32, F16, BF16 or I32 becomes `u8`, a row of bytes for each row. If it fails, it makes none.
   */
  async load(
    model: Model,
    options: TransferOptions & Pick<TensorOptions, 'on'> = {},
  ): Promise<Map<string, Leaf>> {
    requireInstance('the model', model, Model);
    const { on, only } = requireOptions('the options', options, [
      'on',
      'only',
      'signal',
      'onProgress',
    ]);
    checkTransferOptions(options);
    const { device } =
      on === undefined ? this.#first : backendFor(this.#machine, checkedChoice(on));
    const tensors = model.choose(only);
    const definitions = tensors.map((tensor) => leafFor(model, tensor));
    requireRamIfVirtual(device, model, tensors);
    return this.#calls.enqueue('Scheduler.load', async () => {
      const leaves: Leaf[] = [];
      const memoryOf = (leaf: Leaf): FencedBuffer => leaf.storageIn(this.#calls).current;
      try {
        for (const { name, type, shape } of definitions)
          leaves.push(this.tensor(name, type, shape, { on }));
        const destinations = tensors.map((tensor, i) => ({
          tensor,
          buffer: memoryOf(leaves[i] as Leaf).buffer,
          offset: 0,
        }));
        await transfer(device, destinations, options);
      } catch (error) {
        for (const leaf of leaves) this.#heap.retire(memoryOf(leaf));
        throw error;
      }
      return new Map(leaves.map((leaf) => [leaf.name, leaf]));
    });
  }

  /** How it would run `graph`. This allocates and submits nothing. */
  plan(graph: Graph): Plan {
    requireInstance('the graph', graph, Graph);
    return this.#calls.call('Scheduler.plan', () => new Plan(this.#executor.scheduleOf(graph)));
  }

  /**
   * Allocates the memory that `graph` needs and compiles its kernels, without computing it. Given
   * the largest graph first, later ones grow nothing. Like a compute, it ends the last one's outputs.
   */
  async reserve(graph: Graph): Promise<void> {
    requireInstance('the graph', graph, Graph);
    await this.#calls.enqueue('Scheduler.reserve', () => this.#executor.reserve(graph));
  }

  /** Resolves once the graph is submitted. Only the `sync` policy waits for it to finish. */
  async compute(graph: Graph): Promise<void> {
    requireInstance('the graph', graph, Graph);
    await this.#calls.enqueue('Scheduler.compute', async () => {
      await this.#executor.compute(graph);
      this.#computes += 1;
      if (this.inputs === 'sync') await this.#drain();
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
    return this.#calls.call(name, () => this.#download(name, tensor).read());
  }

  /** Resolves once all work submitted so far is done. */
  async synchronize(): Promise<void> {
    await this.#calls.enqueue('Scheduler.synchronize', () => this.#drain());
  }

  /** Waits for its work, then frees its tensors and any downloads that were not read. */
  async dispose(): Promise<void> {
    await (this.#calls.closed ? this.#close() : this.#calls.call('Scheduler.dispose', this.#close));
  }

  async #drain(): Promise<void> {
    for (const { stream, hasPendingWork } of this.#machine.backends) {
      if (stream.progress.failure) throw stream.progress.failure;
      if (hasPendingWork) await stream.synchronize();
    }
  }

  readonly #close = (): Promise<void> =>
    this.#calls.close(async () => {
      const { backends, cpu } = this.#machine;
      // All streams end before any memory goes, because each may use another device's.
      const ends = await Promise.allSettled(backends.map(({ stream }) => stream.dispose()));
      this.#heap.freeAll();
      await cpu.device.dispose();
      for (const { device } of backends) device.dependents.delete(this.#close);
      throwFirstRejection(ends);
    });

  #leaf<Type extends ElementType>(
    kind: 'input' | 'tensor',
    { name, type, shape: given }: { name: string; type: Type; shape: readonly number[] },
    createStorage: (size: number) => Storage,
  ): Leaf<Type> {
    return this.#calls.call(`Scheduler.${kind}`, () => {
      requireString('a name', name);
      requireChoice('an element type', type, elementTypes);
      const shape = checkedShape(given);
      const storage = createStorage(byteSize(type, shape));
      return new Leaf(
        { name, type, shape },
        { calls: this.#calls, storage, isInput: kind === 'input' },
      );
    });
  }

  #download<Type extends ElementType>(call: string, tensor: Tensor<Type>): Download<Type> {
    requireInstance('the tensor', tensor, Tensor);
    if (!tensor.isDense) {
      throw new ShapeError(`${tensor} is not contiguous; make ops.contiguous of it an output`);
    }
    const started = this.#calls.enqueue(call, () => this.#executor.startTransfer(tensor));
    return new Download(this.#calls, this.#heap, tensor.type, started);
  }
}
