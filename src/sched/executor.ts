import type { DeviceBuffer } from '../device/buffer.js';
import { elementSize } from '../device/elements.js';
import type { Fence } from '../device/fence.js';
import { GraphError } from '../errors.js';
import type { Backend } from './backend.js';
import type { Transfer } from './download.js';
import type { Graph } from './graph.js';
import { byteSize } from './layout.js';
import { Leaf } from './leaf.js';
import { Plan } from './plan.js';
import type { Tensor } from './tensor.js';

/** Submits graphs and downloads, and fences all memory that they use. Calls never overlap. */
export class Executor {
  readonly #backend: Backend;
  readonly #plans = new WeakMap<Graph, Plan>();
  #arena: DeviceBuffer | undefined;
  #arenaLastUse: Fence | undefined;
  /** All graphs share the arena, so it holds the outputs of this one only. */
  #lastGraph: Graph | undefined;

  constructor(backend: Backend) {
    this.#backend = backend;
  }

  async submit(graph: Graph): Promise<Fence> {
    // If this compute fails, the outputs of the one before must not pass for its own.
    this.#lastGraph = undefined;
    const { device, stream } = this.#backend;
    const plan = this.#planOf(graph);
    const compiling = device.context.modules.load(plan.kernels);
    if (compiling) await compiling;
    const storages = new Map(plan.leaves.map((leaf) => [leaf, leaf.storageOn(this.#backend)]));
    const uploaded = [...storages.values()].map((storage) => storage.upload()).findLast(Boolean);
    if (uploaded) await uploaded.wait();

    const leaves = new Map([...storages].map(([leaf, { buffer }]) => [leaf, buffer]));
    stream.launch(
      plan.programFor(device.context, { arena: this.#reserve(plan.arenaSize), leaves }),
    );
    const fence = stream.record();
    for (const storage of storages.values()) storage.usedUntil(fence);
    this.#arenaLastUse = fence;
    this.#lastGraph = graph;
    return fence;
  }

  async startTransfer(tensor: Tensor): Promise<Transfer> {
    const rootOffset = tensor.computed ? this.#planOfOutput(tensor).offsetOf(tensor.root) : 0;
    const storage = tensor.root instanceof Leaf ? tensor.root.storageOn(this.#backend) : undefined;
    const uploaded = storage?.upload();
    if (uploaded) await uploaded.wait();

    const { stream } = this.#backend;
    const size = byteSize(tensor.type, tensor.shape);
    const fromOffset = rootOffset + tensor.layout.offset * elementSize(tensor.type);
    const staging = this.#backend.allocateScratch('pinned', size, tensor.name);
    stream.copy(storage?.buffer ?? this.#reserve(0), staging, { fromOffset, size });
    const fence = stream.record();
    if (storage) storage.usedUntil(fence);
    else this.#arenaLastUse = fence;
    return { staging, fence };
  }

  #planOf(graph: Graph): Plan {
    const plan = this.#plans.get(graph) ?? new Plan(graph);
    this.#plans.set(graph, plan);
    return plan;
  }

  #planOfOutput(tensor: Tensor): Plan {
    if (!this.#lastGraph?.outputs.includes(tensor)) {
      throw new GraphError(`${tensor} is not an output of the graph that was computed last`);
    }
    return this.#planOf(this.#lastGraph);
  }

  /** The arena, grown if need be. Growing does not wait: the old one goes once its work is done. */
  #reserve(size: number): DeviceBuffer {
    if (this.#arena && this.#arena.size >= size) return this.#arena;
    if (this.#arena) this.#backend.retire(this.#arena, this.#arenaLastUse);
    this.#arena = undefined; // In case the allocation fails.
    this.#arena = this.#backend.allocateScratch('device', size, 'compute arena');
    return this.#arena;
  }
}
