import { asElements, type ElementArray, elementSize } from '../device/elements.js';
import type { Download, Graph, Leaf, Plan, Scheduler, Tensor } from '../index.js';
import { resolveOptions } from '../sanitize/options.js';
import { byteSize, product } from '../sched/layout.js';
import type { FuzzCase } from './case.js';
import { sum } from './chunks.js';
import { Sequential } from './sequential.js';

/** @internal What was seen besides findings. */
export interface Audit {
  /** Downloads that differ from the sequential evaluation. */
  wrongResults: string[];
  /** Rules of the ring whose breach need be neither a race nor a wrong result. */
  brokenRules: string[];
  comparisons: number;
}

/** @internal Makes each call on a scheduler and on the reference, and compares what comes out. */
export class AuditedScheduler {
  readonly #scheduler: Scheduler;
  readonly #case: FuzzCase;
  readonly #audit: Audit;
  readonly #reference = new Sequential();
  readonly #calls: Promise<unknown>[] = [];
  readonly #unread: { download: Download; expected: Uint8Array; what: string }[] = [];
  /** A call on it waits for nothing but the calls before it, downloads included. */
  readonly #unused: Leaf;
  readonly #depth: number;
  readonly #views = new Map<Leaf, ElementArray<Leaf['type']>>();
  readonly #written = new Set<Leaf>();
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
  async call(made: Promise<unknown>): Promise<void> {
    const checked = made.then(() => this.#checkRingBytes());
    checked.catch(() => {}); // `settle` reports it.
    this.#calls.push(checked);
    if (this.#case.awaited) await checked;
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
    const values = this.#writeReference(leaf, valueAt, offset, length);
    if (leaf.isInput && this.#written.has(leaf)) {
      this.#allowances.set(leaf, (this.#depth - 1) * byteSize(leaf.type, leaf.shape));
    }
    this.#written.add(leaf);

    const wasIdle = leaf.isSafeToWrite();
    const before = this.#scheduler.stats.ringBytes;
    const view = this.#views.get(leaf);
    let lent = values;
    const fill = (elements: typeof values): void => {
      lent = elements;
      elements.set(values);
      const grew = this.#scheduler.stats.ringBytes > before;
      this.#require(!(wasIdle && grew), `${leaf} moved to a new slot with nothing pending`);
      const isSeen = !view || values.every((value, i) => value === view[offset + i]);
      this.#require(isSeen, `${leaf} moved away from its lasting view`);
    };
    const written = leaf.write(fill, { offset, length });
    await this.call(
      written.then(() => this.#require(lent.length === 0, `a view of ${leaf} outlived its write`)),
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
    this.#allowances.set(graph, sum(plan.memory.map(({ bytes, slots }) => bytes * (slots - 1))));
    this.#reference.compute(graph);
    await this.call(this.#scheduler.compute(graph));
  }

  download(tensor: Tensor, when: string): void {
    const expected = this.#reference.read(tensor);
    const download = this.#scheduler.download(tensor);
    this.#unread.push({ download, expected, what: `${tensor} ${when}` });
  }

  /** Reads and compares all downloads but the last `leaving`. */
  async readDownloads(leaving = 0): Promise<void> {
    for (const { download, expected, what } of this.#unread.splice(
      0,
      this.#unread.length - leaving,
    )) {
      const compared = download.read().then(({ buffer }) => {
        this.#audit.comparisons += 1;
        if (!Buffer.from(buffer).equals(expected)) this.#audit.wrongResults.push(what);
      });
      await this.call(compared);
      // A read that overlapped the next write would make it a matter of timing whether that races.
      if (this.#case.inputs === 'direct') await compared;
    }
  }

  #writeReference(
    leaf: Leaf,
    valueAt: (index: number) => number,
    offset: number,
    length: number,
  ): ElementArray<Leaf['type']> {
    const size = elementSize(leaf.type);
    const bytes = new Uint8Array(length * size);
    const values = asElements(leaf.type, bytes);
    for (const i of values.keys()) values[i] = valueAt(offset + i);
    this.#reference.write(leaf, offset * size, bytes);
    return values;
  }

  #checkRingBytes(): void {
    const { ringBytes } = this.#scheduler.stats;
    this.#require(ringBytes <= this.#case.ringCap, 'the rings hold more than their cap');
    this.#require(
      ringBytes <= sum([...this.#allowances.values()]),
      'the rings hold more than their depth allows for what was rewritten',
    );
  }

  #require(holds: boolean, breach: string): void {
    if (!holds) this.#audit.brokenRules.push(breach);
  }
}
