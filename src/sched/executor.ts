import type { Location } from '../device/adapter.js';
import { isOnHost } from '../device/buffer-type.js';
import { GraphError } from '../errors.js';
import { entryOf } from '../maps.js';
import type { Backend } from './backend.js';
import { GraphChecks } from './checks/graph-checks.js';
import type { Graph } from './graph.js';
import { Leaf, valuesLostSoFar } from './leaf.js';
import { copyBetween, type FencedBuffer, submit } from './memory/fenced-buffer.js';
import type { Heap } from './memory/heap.js';
import { finishedTransfer, stagedTransfer, type Transfer } from './memory/transfer.js';
import type { Machine } from './planning/machine.js';
import { type Schedule, schedule } from './planning/schedule.js';
import type { Value } from './planning/splits.js';
import type { Tensor } from './tensor.js';

/** Submits graphs and downloads. Calls never overlap. */
export class Executor {
  computes = 0;
  readonly #machine: Machine;
  readonly #heap: Heap;
  readonly #schedules = new WeakMap<Graph, Schedule>();
  readonly #checks = new WeakMap<Graph, GraphChecks>();
  readonly #hadValuesAt = new WeakMap<Graph, number>();
  /** All graphs share the regions, so those hold the outputs of this one only. */
  #last: Graph | undefined;
  #wasLastAStep = false;

  constructor(machine: Machine, heap: Heap) {
    this.#machine = machine;
    this.#heap = heap;
  }

  scheduleOf(graph: Graph): Schedule {
    return entryOf(this.#schedules, graph, () => schedule(this.#machine, graph));
  }

  /** Does all that can fail for want of memory or a compiler, before anything is submitted. */
  async reserve(graph: Graph): Promise<Schedule> {
    // If what follows fails, the outputs of the graph before must not pass for this one's.
    this.#last = undefined;
    this.#wasLastAStep = false;
    const planned = this.scheduleOf(graph);
    for (const [{ device }, kernels] of planned.kernels) await device.adapter.load(kernels);
    for (const [region, size] of planned.sizes) await region.reserve(size);
    return planned;
  }

  /** Once any of the graph is submitted, `signal` no longer stops the rest. */
  async compute(graph: Graph, signal?: AbortSignal): Promise<void> {
    const session = this.#machine.cpu.device.sanitizer?.session;
    if (session) for (const { tensor } of graph.roots) if (tensor instanceof Leaf) tensor.noteUse();
    const planned = await this.reserve(graph);
    const { leaves, stages, sizes } = planned;
    signal?.throwIfAborted();
    this.#requireNoFailure();
    if (this.#hadValuesAt.get(graph) !== valuesLostSoFar()) {
      for (const leaf of leaves) leaf.requireValue();
      this.#hadValuesAt.set(graph, valuesLostSoFar());
    }
    const checks = entryOf(this.#checks, graph, () => new GraphChecks(graph, planned, session));
    checks.beforeSubmit();
    for (const region of sizes.keys()) region.advance();
    for (const { copies, blocking, launch } of stages) {
      for (const copy of copies) {
        const fence = await submit(copy);
        if (copy === blocking) await fence.wait();
      }
      await submit(launch);
    }
    this.#last = graph;
    this.computes += 1;
    if (this.#machine.computesBlock) await this.drain();
  }

  async drain(): Promise<void> {
    for (const { stream, hasPendingWork } of this.#machine.backends) {
      if (stream.progress.failure) throw stream.progress.failure;
      if (hasPendingWork) await stream.synchronize();
    }
  }

  /** The outputs of a step are its caller's, and a later `read` by anyone else must not get them. */
  endStep(): void {
    this.#last = undefined;
    this.#wasLastAStep = true;
  }

  async startTransfer(tensor: Tensor): Promise<Transfer> {
    this.#requireNoFailure();
    const { begin, end } = tensor.span;
    const size = end - begin;
    const { memory, offset: rootOffset } = this.#placeOfRoot(tensor);
    if (size === 0) return finishedTransfer(new Uint8Array(0));
    const offset = rootOffset + begin;
    const { owner, type } = memory.space;
    const reading = { reads: [{ begin: offset, end: offset + size }], writes: [] };
    // Host memory that a device has yet to write is copied behind that write, on the same stream.
    const [by]: Iterable<Backend> = isOnHost(type) ? memory.conflicts(reading).keys() : [owner];
    if (!by) return finishedTransfer(memory.buffer.read({ offset, size }));

    const heap = this.#heap;
    const staging = await heap.withRoom(() => heap.allocate(by.hostMemory, size, tensor.name));
    const to = { memory: { current: staging }, offset: 0 };
    const fence = await submit(copyBetween(by, { memory: { current: memory }, offset }, to, size));
    return stagedTransfer(heap, staging, fence);
  }

  #placeOfRoot(tensor: Tensor): Location<FencedBuffer> {
    const { root } = tensor;
    if (tensor.computed && !this.#last?.isOutput(tensor)) {
      throw new GraphError(
        this.#wasLastAStep
          ? `${tensor} cannot be read after a step, whose outputs only its caller gets; list it in the step's outputs`
          : `${tensor} is not an output of the graph that was computed last`,
      );
    }
    if (root instanceof Leaf) {
      const { current } = this.#machine.storageOf(root);
      root.noteUse();
      root.requireValue();
      return { memory: current, offset: 0 };
    }
    const { home, offset } = this.scheduleOf(this.#last as Graph).outputs.get(tensor) as Value;
    return { memory: home.current, offset };
  }

  /** Failed work is no longer pending, so nothing else would stop a read of what it left behind. */
  #requireNoFailure(): void {
    for (const { stream } of this.#machine.backends) {
      if (stream.progress.failure) throw stream.progress.failure;
    }
  }
}
