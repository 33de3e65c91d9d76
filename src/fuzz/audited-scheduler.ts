import { asElements, type ElementArray, elementSize } from '../device/elements.js';
import type { Download, Graph, Leaf, Plan, Scheduler, Tensor } from '../index.js';
import { product, sumOf } from '../numbers.js';
import { resolveOptions } from '../sanitize/options.js';
import { byteSize } from '../sched/layout.js';
import type { FuzzCase, Habit } from './case.js';
import { Sequential } from './sequential.js';

type Elements = ElementArray<Leaf['type']>;

/** What was seen besides findings. */
export interface Audit {
  /** Downloads that differ from the sequential evaluation. */
  wrongResults: string[];
  /** Rules of the ring whose breach need be neither a race nor a wrong result. */
  brokenRules: string[];
  comparisons: number;
}

/** A leaf, and its value at each position. */
export type Contents = readonly [Leaf, (index: number) => number];

/** Makes each call on a scheduler and on the reference, and compares what comes out. */
export class AuditedScheduler {
  readonly #scheduler: Scheduler;
  readonly #case: FuzzCase;
  readonly #audit: Audit;
  readonly #reference = new Sequential();
  readonly #calls: Promise<unknown>[] = [];
  readonly #unread: { download: Download; check: (elements: Elements) => void }[] = [];
  /** A call on it waits for nothing but the calls before it, downloads included. */
  readonly #unused: Leaf;
  readonly #depth: number;
  readonly #views = new Map<Leaf, Elements>();
  readonly #lastValues = new Map<Leaf, Elements>();
  /** Inputs whose last write no compute has used. */
  readonly #unconsumed = new Set<Tensor>();
  /** The most that the ring of each rewritten input, and those of each graph, may add. */
  readonly #allowances = new Map<Leaf | Graph, number>();

  constructor(scheduler: Scheduler, fuzzCase: FuzzCase, audit: Audit) {
    this.#scheduler = scheduler;
    this.#case = fuzzCase;
    this.#audit = audit;
    this.#unused = scheduler.tensor('unused', 'f32', [1], { on: 'cpu' });
    this.#depth =
      fuzzCase.ringDepth ?? Math.max(resolveOptions().ringDepth, fuzzCase.pipelineCopies);
  }

  /** Makes a call, and goes on at once if the case does not await its calls. */
  async call(made: Promise<unknown>, awaited: boolean = this.#case.awaited): Promise<void> {
    const checked = made.then(() => this.#checkRingBytes());
    checked.catch(() => {}); // `settle` reports the failure.
    this.#calls.push(checked);
    if (awaited) await checked;
  }

  /** Waits until every call has taken effect. That is no wait for a device. */
  async settle(): Promise<void> {
    await Promise.all([...this.#calls.splice(0), this.#unused.whenSafeToWrite()]);
  }

  /** By default, writes all from `offset` on. `valueAt` is given each position in the leaf. */
  async write(
    leaf: Leaf,
    valueAt: (index: number) => number,
    {
      offset = 0,
      length = product(leaf.shape) - offset,
    }: { offset?: number; length?: number } = {},
  ): Promise<void> {
    this.#consume(leaf);
    if (leaf.isInput) this.#unconsumed.add(leaf);
    const values = this.#writeReference(leaf, valueAt, offset, length);

    const wasIdle = leaf.isSafeToWrite();
    const before = this.#scheduler.stats.ringBytes;
    const view = this.#views.get(leaf);
    const isInView = () => !view || values.every((value, i) => value === view[offset + i]);
    let lent: Elements | undefined;
    const fill = (elements: Elements): void => {
      lent = elements;
      elements.set(values);
      const grew = this.#scheduler.stats.ringBytes > before;
      this.#require(!(wasIdle && grew), `${leaf} moved to a new slot with nothing pending`);
      this.#require(!wasIdle || isInView(), `a write to ${leaf} was copied with nothing pending`);
    };
    const written = leaf.write(fill, { offset, length });
    this.#require(lent !== undefined, `the values of ${leaf} were not taken during the call`);
    await this.call(
      written.then(() => {
        this.#require(lent?.length === 0, `a view of ${leaf} outlived its write`);
        const isReplaced = this.#lastValues.get(leaf) !== values;
        this.#require(isReplaced || isInView(), `${leaf} moved away from its lasting view`);
      }),
    );
  }

  /** Stores through the leaf's lasting view. */
  async writeRaw(leaf: Leaf, valueAt: (index: number) => number): Promise<void> {
    const view = this.#views.get(leaf) ?? (await leaf.map());
    this.#views.set(leaf, view);
    await leaf.whenSafeToWrite();
    view.set(this.#writeReference(leaf, valueAt, 0, view.length));
  }

  async compute(graph: Graph, plan: Plan): Promise<void> {
    this.#computeReference(graph, plan);
    await this.call(this.#scheduler.compute(graph));
  }

  /** Unless its outputs are wanted now or never, the step overlaps the calls that follow. */
  async step(
    graph: Graph,
    plan: Plan,
    inputs: readonly Contents[],
    { calls, reading }: Habit,
    when: string,
  ): Promise<void> {
    const values = this.#valuesFor(inputs);
    this.#computeReference(graph, plan);
    const outputs = reading === 'never' ? [] : graph.outputs;
    const checks = outputs.map((output) => this.#checkOf(output, when));
    const controller = new AbortController();
    const { signal } = controller;
    const compared = this.#scheduler.step(graph, values, { outputs, signal }).then(
      (results) => checks.map((check, i) => check(results[i] as Elements)),
      (error) => (error === signal.reason ? undefined : Promise.reject(error)),
    );
    // As with a download, what overlaps the step must not decide whether `direct` races.
    const isDirect = this.#case.inputs === 'direct';
    if (calls === 'aborted step' && !isDirect) {
      const aborted = this.#unused.whenSafeToWrite().then(() => controller.abort());
      await this.call(aborted, false);
    }
    const isWanted = reading === 'now' || reading === 'never';
    await this.call(compared, isDirect || (isWanted && this.#case.awaited));
  }

  /** The step never computes. It may write its inputs, so a step with the same ones must follow. */
  async abortStep(graph: Graph, inputs: readonly Contents[]): Promise<void> {
    const controller = new AbortController();
    const { signal } = controller;
    const step = this.#scheduler.step(graph, this.#valuesFor(inputs), { signal });
    controller.abort();
    await this.call(
      step.then(
        () => this.#require(false, 'a step that was aborted at once gave its outputs'),
        (error) => (error === signal.reason ? undefined : Promise.reject(error)),
      ),
    );
  }

  download(tensor: Tensor, when: string): void {
    const check = this.#checkOf(tensor, when);
    this.#unread.push({ download: this.#scheduler.download(tensor), check });
  }

  /** Reads and compares all downloads but the last `leaving`. */
  async readDownloads(leaving = 0): Promise<void> {
    for (const { download, check } of this.#unread.splice(0, this.#unread.length - leaving)) {
      const compared = download.read().then(check);
      await this.call(compared);
      // A read that overlapped the next write would make it a matter of timing whether that races.
      if (this.#case.inputs === 'direct') await compared;
    }
  }

  /** Gives a function that compares a result with the tensor's present value, bit for bit. */
  #checkOf(tensor: Tensor, when: string): (elements: Elements) => void {
    const expected = this.#reference.read(tensor);
    return (elements) => {
      this.#audit.comparisons += 1;
      const bytes = Buffer.from(elements.buffer);
      if (bytes.equals(expected)) return;
      const firstByte = expected.findIndex((byte, i) => byte !== bytes[i]);
      const at = Math.floor(firstByte / elementSize(tensor.type));
      const right = asElements(tensor.type, expected)[at];
      this.#audit.wrongResults.push(
        `element ${at} of ${tensor} ${when} is ${elements[at]}, not ${right}`,
      );
    };
  }

  /** To replace a write that was neither used nor awaited is a finding, so this reads it first. */
  #consume(leaf: Leaf): void {
    if (this.#unconsumed.delete(leaf) && !this.#case.awaited) this.download(leaf, 'left unused');
  }

  #valuesFor(inputs: readonly Contents[]): [Leaf, Elements][] {
    return inputs.map(([leaf, valueAt]) => {
      this.#consume(leaf);
      return [leaf, this.#writeReference(leaf, valueAt, 0, product(leaf.shape))];
    });
  }

  #computeReference(graph: Graph, plan: Plan): void {
    this.#allowances.set(
      graph,
      sumOf(plan.memory, ({ bytes, slots }) => bytes * (slots - 1)),
    );
    this.#reference.compute(graph);
    for (const { tensor } of graph.roots) this.#unconsumed.delete(tensor);
  }

  #writeReference(
    leaf: Leaf,
    valueAt: (index: number) => number,
    offset: number,
    length: number,
  ): Elements {
    const size = elementSize(leaf.type);
    const bytes = new Uint8Array(length * size);
    const values = asElements(leaf.type, bytes);
    for (const i of values.keys()) values[i] = valueAt(offset + i);
    this.#reference.write(leaf, offset * size, bytes);
    if (leaf.isInput && this.#lastValues.has(leaf)) {
      this.#allowances.set(leaf, (this.#depth - 1) * byteSize(leaf.type, leaf.shape));
    }
    this.#lastValues.set(leaf, values);
    return values;
  }

  #checkRingBytes(): void {
    const { ringBytes } = this.#scheduler.stats;
    this.#require(ringBytes <= this.#case.ringCap, 'the rings hold more than their cap');
    this.#require(
      ringBytes <= sumOf([...this.#allowances.values()]),
      'the rings hold more than their depth allows for what was rewritten',
    );
  }

  #require(holds: boolean, breach: string): void {
    if (!holds) this.#audit.brokenRules.push(breach);
  }
}
