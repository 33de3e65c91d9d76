import { asElements, type ElementArray, type ElementType } from '../device/elements.js';
import { GraphError, ShapeError, UsageError } from '../errors.js';
import { requireInstance, requireOptions, show } from '../validate.js';
import { untilAborted } from './calls/abort.js';
import type { CallQueue } from './calls/call-queue.js';
import type { Turn } from './calls/callers.js';
import type { Executor } from './executor.js';
import { Graph } from './graph.js';
import { Leaf } from './leaf.js';
import type { Transfer } from './memory/transfer.js';
import { Tensor } from './tensor.js';
import { type Values, Write } from './write.js';

/** Pairs of an input and all of its values. */
export type StepInputs<Types extends readonly ElementType[] = readonly ElementType[]> = {
  readonly [I in keyof Types]: readonly [Leaf<Types[I]>, Values<Types[I]>];
};

export interface StepOptions<Outputs extends readonly Tensor[] = readonly Tensor[]> {
  /** What to give back: outputs of the graph, leaves or views of leaves. By default, all its outputs. */
  outputs?: Outputs;
  /** Rejects the step at once. If its graph had been submitted by then, that still runs. */
  signal?: AbortSignal;
}

/** @internal */
export function requireDownloadable(tensor: Tensor): void {
  requireInstance('the tensor', tensor, Tensor);
  if (!tensor.isDense) {
    throw new ShapeError(`${tensor} is not contiguous; make ops.contiguous of it an output`);
  }
}

function writesOf(calls: CallQueue, inputs: StepInputs): Map<Leaf, Write> {
  const refuse = (given: unknown): never => {
    throw new UsageError(`a step's inputs are pairs of [input, values], not ${show(given)}`);
  };
  if (typeof inputs?.[Symbol.iterator] !== 'function') refuse(inputs);
  const writes = new Map<Leaf, Write>();
  for (const pair of inputs) {
    if (!Array.isArray(pair) || pair.length !== 2 || !(pair[0] instanceof Leaf)) refuse(pair);
    const [leaf, values] = pair;
    leaf.storageIn(calls);
    if (writes.has(leaf)) throw new UsageError(`a step gives ${leaf} twice`);
    writes.set(leaf, new Write(leaf, values));
  }
  return writes;
}

/** @internal One call of `Scheduler.step`. All of it is one task of the queue, but for the last wait. */
export class Step {
  readonly #calls: CallQueue;
  readonly #graph: Graph;
  readonly #writes: ReadonlyMap<Leaf, Write>;
  readonly #outputs: readonly Tensor[];
  readonly #signal: AbortSignal | undefined;

  /** Refuses bad arguments before anything is written. */
  constructor(calls: CallQueue, graph: Graph, inputs: StepInputs, options: StepOptions) {
    requireInstance('the graph', graph, Graph);
    const { outputs = graph.outputs, signal } = requireOptions(options, ['outputs', 'signal']);
    if (signal !== undefined) requireInstance('signal', signal, AbortSignal);
    requireInstance('the outputs', outputs, Array);
    for (const output of outputs) {
      requireDownloadable(output);
      if (!output.computed) (output.root as Leaf).storageIn(calls);
      else if (!graph.isOutput(output))
        throw new GraphError(`${output} is not an output of the graph`);
    }
    this.#calls = calls;
    this.#graph = graph;
    this.#writes = writesOf(calls, inputs);
    this.#outputs = [...outputs];
    this.#signal = signal;
  }

  run(executor: Executor, turn: Turn | undefined): Promise<ElementArray<ElementType>[]> {
    this.#signal?.throwIfAborted();
    const submitted = this.#calls.enqueue(() => this.#submit(executor, turn));
    for (const write of this.#writes.values()) write.copyIfWaiting();
    // An aborted step still takes its outputs, which is what frees their memory.
    return untilAborted(
      submitted.then((transfers) => this.#take(transfers)),
      this.#signal,
    );
  }

  async #submit(executor: Executor, turn: Turn | undefined): Promise<Transfer[]> {
    this.#signal?.throwIfAborted();
    this.#requireOwnInputs(executor);
    for (const [leaf, write] of this.#writes) {
      // An `await` of nothing would end the user's call, and the later inputs would need copies.
      const waiting = leaf.apply(write, turn, true);
      if (waiting) await waiting;
    }
    const transfers: Transfer[] = [];
    try {
      await executor.compute(this.#graph, this.#signal);
      for (const output of this.#outputs) transfers.push(await executor.startTransfer(output));
      return transfers;
    } catch (error) {
      for (const transfer of transfers) void transfer.giveUp();
      throw error;
    } finally {
      executor.endStep();
    }
  }

  /** What another step gave an input may be another client's. */
  #requireOwnInputs(executor: Executor): void {
    for (const leaf of executor.scheduleOf(this.#graph).leaves) {
      if (!leaf.isFromStep || this.#writes.has(leaf)) continue;
      throw new GraphError(
        `input ${leaf} has the values of an earlier step; give it in every step, or set it with write()`,
      );
    }
  }

  /** The last output is taken first: its wait mostly covers the others, which then need no thread. */
  async #take(transfers: Transfer[]): Promise<ElementArray<ElementType>[]> {
    const last = transfers.at(-1)?.take();
    const all = await Promise.all(
      transfers.map((transfer, i) => (i < transfers.length - 1 ? transfer.take(last) : last)),
    );
    return this.#outputs.map(({ type }, i) => asElements(type, all[i] as Uint8Array));
  }
}
