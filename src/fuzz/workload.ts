import {
  type BackendChoice,
  type Device,
  type Graph,
  GraphError,
  type Leaf,
  type Plan,
  Scheduler,
} from '../index.js';
import { sumOf } from '../numbers.js';
import { type Audit, AuditedScheduler, type Contents } from './audited-scheduler.js';
import { buildGraph, type Leaves, mayBeRefused } from './build-graph.js';
import { type FuzzCase, type Habit, pick, type WeightRecipe } from './case.js';
import { type Chunk, chunksOf } from './chunks.js';
import { squeezed } from './devices.js';

/** Differs from one `salt` to the next, so that a stale or early value cannot pass for the right one. */
function hash(index: number, salt: number): number {
  return Math.imul(index + 1 + 1009 * salt, 0x9e3779b1) >>> 12;
}

/** Numbers from -1 to 1; for `f16` and `bf16`, the bit patterns of some. */
function noise({ type }: Leaf, salt: number): (index: number) => number {
  return (index) => {
    const bits = hash(index, salt);
    if (type === 'bf16') return 0x3e00 + (bits % 0x180) + (bits & 0x8000);
    return type === 'f16' ? 0x3000 + (bits % 0xc00) + (bits & 0x8000) : (bits % 2001) / 1000 - 1;
  };
}

/** The host's side of a case: a prompt loop with the case's habits. */
export class Workload {
  computes = 0;
  refusals = 0;
  readonly #case: FuzzCase;
  readonly #devices: readonly Device[];
  readonly #sites: BackendChoice[];
  readonly #scheduler: Scheduler;
  readonly #audited: AuditedScheduler;
  readonly #leaves: Leaves;
  readonly #weightRows: number;
  readonly #graphs = new Map<string, { graph: Graph; plan: Plan | undefined }>();
  #salt = 0;

  constructor(fuzzCase: FuzzCase, devices: readonly Device[], audit: Audit) {
    const { inputs, ringDepth, ringCap, pipelineCopies, offloadRows, width, chunkSize } = fuzzCase;
    const options = {
      inputs,
      ringDepth: ringDepth ?? undefined,
      ringCap,
      pipelineCopies,
      offloadRows,
    };
    const scheduler = new Scheduler(devices, options);
    this.#case = fuzzCase;
    this.#devices = devices;
    this.#sites = [...devices, 'cpu'];
    this.#scheduler = scheduler;
    this.#audited = new AuditedScheduler(scheduler, fuzzCase, audit);
    this.#weightRows = Math.max(width, sumOf(fuzzCase.prompts));
    this.#leaves = {
      tokens: scheduler.input('tokens', 'i32', [chunkSize]),
      rows: scheduler.input('rows', 'i32', [chunkSize]),
      features: scheduler.input('features', 'f32', [width, chunkSize]),
      gain: scheduler.input('gain', 'f32', [width]),
      weights: fuzzCase.weights.map((recipe, i) => this.#createWeight(recipe, i)),
    };
  }

  async run(): Promise<void> {
    const audited = this.#audited;
    const { features, gain, weights } = this.#leaves;
    for (const leaf of [features, gain, ...weights]) await this.#fill(leaf);
    for (const [number, chunk] of chunksOf(this.#case).entries()) {
      const habit = pick(this.#case.habits, number);
      await this.#tendWeight(habit, number);
      if ((habit.calls ?? 'separate') === 'separate') {
        await this.#setInputs(habit, chunk);
        await this.#compute(habit, chunk, number);
      } else {
        await this.#step(habit, chunk, number);
      }
    }

    const { ending } = this.#case;
    if (ending === 'read') {
      for (const weight of weights) audited.download(weight, 'at the end');
      await audited.readDownloads();
    }
    await audited.settle();
    if (ending === 'dispose scheduler') await this.#scheduler.dispose();
  }

  #createWeight({ on, buffer, type }: WeightRecipe, index: number): Leaf {
    const choice = pick(this.#sites, on);
    const hasIt = buffer === 'host' || (choice !== 'cpu' && choice.adapter.hasOwnMemory);
    const shape = [this.#case.width, this.#weightRows];
    const options = { on: choice, buffer: hasIt ? buffer : undefined };
    return this.#scheduler.tensor(`weight ${index}`, type, shape, options);
  }

  #fill(leaf: Leaf, range?: { offset: number; length?: number }): Promise<void> {
    return this.#audited.write(leaf, noise(leaf, ++this.#salt), range);
  }

  async #tendWeight({ weight: action }: Habit, number: number): Promise<void> {
    const { weights } = this.#leaves;
    const index = number % weights.length;
    const weight = pick(weights, index);
    if (action === 'write') await this.#fill(weight, { offset: 1 });
    if (action === 'read') this.#audited.download(weight, `before chunk ${number + 1}`);
    if (action === 'replace') {
      await this.#audited.call(weight.free());
      weights[index] = this.#createWeight(pick(this.#case.weights, index), index);
      this.#graphs.clear();
      await this.#fill(pick(weights, index));
    }
  }

  async #setInputs(habit: Habit, { start, length }: Chunk): Promise<void> {
    const audited = this.#audited;
    const { tokens, rows, features, gain } = this.#leaves;
    const write = async (): Promise<void> => {
      const salt = ++this.#salt;
      await audited.write(tokens, (i) => hash(i, salt) % this.#weightRows);
      await audited.write(rows, (i) => start + i, { length });
      if (habit.features === 'whole') await this.#fill(features);
      if (habit.features === 'part') await this.#fill(features, { offset: 1, length: length - 1 });
      if (habit.gain === 'write') await this.#fill(gain);
    };
    if (habit.squeezed) {
      await audited.settle();
      await squeezed(pick(this.#devices, 0), () => write().then(() => audited.settle()));
    } else {
      await write();
    }
    if (habit.features === 'raw') await audited.writeRaw(features, noise(features, ++this.#salt));
  }

  async #compute(habit: Habit, { length }: Chunk, number: number): Promise<void> {
    const audited = this.#audited;
    const { graph, plan } = this.#graphFor(habit, length);
    if (!plan) {
      this.refusals += 1;
      return;
    }
    if (habit.planning === 'reserve') await audited.call(this.#scheduler.reserve(graph));
    await audited.compute(graph, plan);
    this.computes += 1;

    const { reading } = habit;
    if (reading === 'never') return;
    for (const output of graph.outputs) audited.download(output, `of chunk ${number + 1}`);
    if (reading === 'now') await audited.readDownloads();
    if (reading === 'behind') await audited.readDownloads(graph.outputs.length);
    if (reading === 'synchronize') await audited.call(this.#scheduler.synchronize());
  }

  async #step(habit: Habit, { start, length }: Chunk, number: number): Promise<void> {
    const { tokens, rows, features, gain } = this.#leaves;
    const { graph, plan } = this.#graphFor(habit, length);
    if (!plan) {
      this.refusals += 1;
      return;
    }
    const inputs = (salt: number): Contents[] => [
      [tokens, (i) => hash(i, salt) % this.#weightRows],
      // A race can put the unused end of a short chunk into use, so that end is in range too.
      [rows, (i) => (start + i) % this.#weightRows],
      [features, noise(features, salt)],
    ];
    if (habit.gain === 'write') await this.#fill(gain);
    if (habit.calls === 'second step') await this.#audited.abortStep(graph, inputs(++this.#salt));
    await this.#audited.step(graph, plan, inputs(++this.#salt), habit, `of chunk ${number + 1}`);
    this.computes += 1;
  }

  /** A graph that is rightly refused has no plan. */
  #graphFor(habit: Habit, length: number): { graph: Graph; plan: Plan | undefined } {
    const { graphs } = this.#case;
    const key = `${habit.graph % graphs.length} ${length}`;
    const known = this.#graphs.get(key);
    if (known && habit.planning !== 'rebuild') return known;

    const graph = buildGraph(pick(graphs, habit.graph), this.#leaves, this.#sites, length);
    let plan: Plan | undefined;
    try {
      plan = this.#scheduler.plan(graph);
    } catch (error) {
      if (!(error instanceof GraphError && mayBeRefused(graph, this.#sites))) throw error;
    }
    this.#graphs.set(key, { graph, plan });
    return { graph, plan };
  }
}
