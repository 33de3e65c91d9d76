import { type BufferType, bufferTypes, isOnHost } from '../device/buffer-type.js';
import type { Device } from '../device/device.js';
import {
  asElements,
  type ElementArray,
  type ElementType,
  elementTypes,
} from '../device/elements.js';
import { openCpu } from '../device/open.js';
import { RingBudget } from '../device/ring.js';
import type { Placement } from '../memory/allocator.js';
import { throwFirstRejection } from '../promises.js';
import type { InputPolicy } from '../sanitize/options.js';
import { chosenSanitizer } from '../sanitize/shared.js';
import { requireChoice, requireInstance, requireOptions, requireString } from '../validate.js';
import { requireRamIfVirtual } from '../weights/load.js';
import { Model } from '../weights/model.js';
import { checkTransferOptions, type TransferOptions, transfer } from '../weights/transfer.js';
import { Backend, type Space } from './backend.js';
import { CallQueue } from './calls/call-queue.js';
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
import type { Transfer } from './memory/transfer.js';
import { backendFor, type Machine } from './planning/machine.js';
import { Plan } from './planning/plan.js';
import { checkedDevices, type SchedulerOptions, settingsFor } from './settings.js';
import { requireDownloadable, Step, type StepInputs, type StepOptions } from './step.js';
import { type BackendChoice, checkedChoice, type Definition, type Tensor } from './tensor.js';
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
    const inFlight = backends.map(({ device }) => device.lifetime.callsInFlight);
    this.#calls = new CallQueue(sanitizer?.session, inFlight, () => this.#heap.sweep());
    const depths = { exchange: ringDepth, inbox: pipelineCopies };
    const workspaces = createWorkspaces(this.#heap, backends, depths);
    this.#machine = {
      backends,
      cpu,
      offloadRows,
      uploadsBlock: copies,
      computesBlock: inputs === 'sync',
      workspaceOf: (backend) => workspaces.get(backend) as Workspace,
      storageOf: (leaf) => leaf.storageIn(this.#calls),
    };
    this.#executor = new Executor(this.#machine, this.#heap);
    for (const device of given) device.lifetime.dependents.add(this.#close);
    for (const { device } of backends) device.pools.reclaimers.add(this.#heap.reclaim);
  }

  get stats(): SchedulerStats {
    const devices = this.#machine.backends.filter(({ isCpu }) => !isCpu);
    const { slotWaits, bytes } = this.#heap.budget;
    return {
      computes: this.#executor.computes,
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
    const createStorage = (size: number): Storage =>
      new Kind(this.#heap, this.#first.hostMemory, size, name, this.#ringDepth);
    return this.#calls.call('Scheduler.input', () =>
      this.#leaf({ name, type, shape }, true, createStorage),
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
    const { on } = requireOptions(options, ['on', 'buffer']);
    const owner = this.#ownerFor(on);
    const { buffer = owner.memory.type } = options;
    const types = owner.worksInHostMemory ? [...new Set(['host', owner.memory.type])] : bufferTypes;
    requireChoice(`a buffer type of ${owner.name}`, buffer, types);
    const space = { owner, type: buffer };
    return this.#calls.call('Scheduler.tensor', () => this.#tensor({ name, type, shape }, space));
  }

  /**
   * Streams a model's tensors into new leaves, as `loadModel` does into buffers. A tensor that is
   * not F32, F16, BF16 or I32 becomes `u8`, a row of bytes for each row. If it fails, it makes none.
   */
  load(
    model: Model,
    options: TransferOptions & Pick<TensorOptions, 'on'> = {},
  ): Promise<Map<string, Leaf>> {
    return this.#calls.callAsync('Scheduler.load', () => {
      requireInstance('the model', model, Model);
      checkTransferOptions(options, 'on');
      const owner = this.#ownerFor(options.on);
      const tensors = model.choose(options.only);
      const definitions = tensors.map((tensor) => leafFor(model, tensor));
      requireRamIfVirtual(owner.device, model, tensors);
      return this.#calls.enqueue(async () => {
        const leaves: Leaf[] = [];
        const memoryOf = (leaf: Leaf): FencedBuffer => leaf.storageIn(this.#calls).current;
        try {
          for (const definition of definitions) leaves.push(this.#tensor(definition, owner.memory));
          const destinations = tensors.map((tensor, i) => ({
            tensor,
            buffer: memoryOf(leaves[i] as Leaf).buffer,
            offset: 0,
          }));
          for (const { knownIndices } of leaves) knownIndices?.noteDeviceWrite();
          await transfer(owner.device, destinations, options);
        } catch (error) {
          for (const leaf of leaves) this.#heap.retire(memoryOf(leaf));
          throw error;
        }
        return new Map(leaves.map((leaf) => [leaf.name, leaf]));
      });
    });
  }

  /** Says how the scheduler would run `graph`. This allocates and submits nothing. */
  plan(graph: Graph): Plan {
    requireInstance('the graph', graph, Graph);
    return this.#calls.call('Scheduler.plan', () => new Plan(this.#executor.scheduleOf(graph)));
  }

  /**
   * Allocates the memory that `graph` needs and compiles its kernels, without computing it. Given
   * the largest graph first, later ones grow nothing. Like a compute, it ends the last one's outputs.
   */
  reserve(graph: Graph): Promise<void> {
    return this.#enqueueFor('Scheduler.reserve', graph, async () => {
      await this.#executor.reserve(graph);
    });
  }

  /**
   * Writes `inputs`, computes `graph` and gives its outputs, as a unit that no other call can come
   * between. The steps of many callers overlap: the next is submitted while this one's outputs are
   * on their way. The values are taken during the call, as by `Leaf.write`.
   */
  step<Types extends readonly ElementType[], const Outputs extends readonly Tensor[] = Tensor[]>(
    graph: Graph,
    inputs: StepInputs<Types>,
    options: StepOptions<Outputs> = {},
  ): Promise<{ -readonly [I in keyof Outputs]: ElementArray<Outputs[I]['type']> }> {
    const outputs = this.#calls.callAsync('Scheduler.step', (turn) =>
      new Step(this.#calls, graph, inputs as StepInputs, options).run(this.#executor, turn),
    );
    return outputs as Promise<never>;
  }

  /** Resolves once the graph is submitted. Only the `sync` policy waits for it to finish. */
  compute(graph: Graph): Promise<void> {
    return this.#enqueueFor('Scheduler.compute', graph, () => this.#executor.compute(graph));
  }

  /**
   * Asks for a tensor's value as of this call, without waiting. The tensor is a leaf, a view of
   * one, or an output of the graph that was computed last. Later computes do not change the result.
   */
  download<Type extends ElementType>(tensor: Tensor<Type>): Download<Type> {
    return this.#calls.call('Scheduler.download', () => {
      const transfer = this.#startTransfer(tensor);
      return new Download(this.#calls, tensor.type, transfer);
    });
  }

  /** Downloads a tensor, and waits for it. */
  read<Type extends ElementType>(tensor: Tensor<Type>): Promise<ElementArray<Type>> {
    return this.#calls.callAsync('Scheduler.read', async () => {
      const transfer = await this.#startTransfer(tensor);
      return asElements(tensor.type, await transfer.take());
    });
  }

  /** Resolves once all work submitted so far is done, and memory that only it held is freed. */
  synchronize(): Promise<void> {
    const calls = this.#calls;
    return calls.callAsync('Scheduler.synchronize', () =>
      calls.enqueue(async () => {
        await this.#executor.drain();
        await this.#heap.settle();
      }),
    );
  }

  /**
   * Lets earlier calls finish and waits for its work. It then frees its tensors, and any downloads
   * that were not read.
   */
  async dispose(): Promise<void> {
    await (this.#calls.closed ? this.#close() : this.#calls.call('Scheduler.dispose', this.#close));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.dispose();
  }

  readonly #close = (): Promise<void> =>
    this.#calls.close(async () => {
      const { backends, cpu } = this.#machine;
      // All streams end before any memory goes, because each may use another device's.
      const ends = await Promise.allSettled(backends.map(({ stream }) => stream.dispose()));
      this.#heap.freeAll();
      for (const { device } of backends) device.pools.reclaimers.delete(this.#heap.reclaim);
      await cpu.device.dispose();
      for (const { device } of backends) device.lifetime.dependents.delete(this.#close);
      throwFirstRejection(ends);
    });

  #enqueueFor(name: string, graph: Graph, task: () => Promise<void>): Promise<void> {
    return this.#calls.callAsync(name, () => {
      requireInstance('the graph', graph, Graph);
      return this.#calls.enqueue(task);
    });
  }

  #ownerFor(on: BackendChoice | undefined): Backend {
    return on === undefined ? this.#first : backendFor(this.#machine, checkedChoice(on));
  }

  #tensor<Type extends ElementType>(definition: Definition<Type>, space: Space): Leaf<Type> {
    return this.#leaf(definition, false, (size) =>
      isOnHost(space.type)
        ? new HostStorage(this.#heap, space, size, definition.name, 1)
        : new DeviceStorage(this.#heap, space, size, definition.name),
    );
  }

  #leaf<Type extends ElementType>(
    { name, type, shape: given }: Definition<Type>,
    isInput: boolean,
    createStorage: (size: number) => Storage,
  ): Leaf<Type> {
    requireString('a name', name);
    requireChoice('an element type', type, elementTypes);
    const shape = checkedShape(given);
    const storage = createStorage(byteSize(type, shape));
    return new Leaf({ name, type, shape }, { calls: this.#calls, storage, isInput });
  }

  #startTransfer(tensor: Tensor): Promise<Transfer> {
    requireDownloadable(tensor);
    return this.#calls.enqueue(() => this.#executor.startTransfer(tensor));
  }
}
