import { type Download, Graph, type Leaf, ops, type Scheduler, type Tensor } from '../index.js';
import { entryOf } from '../maps.js';
import type { LlamaConfig } from './llama-config.js';
import { type Cache, llamaLogits } from './llama-graph.js';
import type { LlamaWeights } from './llama-weights.js';

/** Feeds prompts to a model in chunks, as llama.cpp does: write the inputs, compute, repeat. */
export class Prefill {
  readonly #tokens: Leaf<'i32'>;
  readonly #positions: Leaf<'i32'>;
  readonly #mask: Leaf<'f32'>;
  readonly #caches: Cache[];
  readonly #graphs = new Map<number, { graph: Graph; logits: Tensor<'f32'> }>();

  constructor(
    readonly scheduler: Scheduler,
    readonly config: LlamaConfig,
    readonly weights: LlamaWeights,
    readonly context: number,
    readonly chunk: number,
  ) {
    this.#tokens = scheduler.input('inp_tokens', 'i32', [chunk]);
    this.#positions = scheduler.input('inp_pos', 'i32', [chunk]);
    this.#mask = scheduler.input('inp_mask', 'f32', [context, chunk]);
    const cache = (name: string, size: number): Tensor =>
      scheduler.tensor(name, 'f32', [config.keyValueHeads * size, context]);
    this.#caches = weights.layers.map((_, i) => ({
      keys: cache(`cache_k${i}`, config.keySize),
      values: cache(`cache_v${i}`, config.valueSize),
    }));
  }

  /** Submits a prompt of at most `context` tokens. Gives each chunk's logits, not yet waited for. */
  async submit(prompt: Int32Array): Promise<Download<'f32'>[]> {
    const downloads: Download<'f32'>[] = [];
    for (let start = 0; start < prompt.length; start += this.chunk) {
      const tokens = prompt.subarray(start, start + this.chunk);
      await this.setInputs(tokens, start);
      const { graph, logits } = entryOf(this.#graphs, tokens.length, () =>
        this.#graphFor(tokens.length),
      );
      await this.scheduler.compute(graph);
      downloads.push(this.scheduler.download(logits));
    }
    return downloads;
  }

  private async setInputs(tokens: Int32Array, start: number): Promise<void> {
    await this.#tokens.write((ids) => ids.set(tokens));
    await this.#positions.write((positions) => positions.set(tokens.map((_, i) => start + i)));
    await this.#mask.write((mask) => {
      for (const i of tokens.keys()) {
        mask.fill(-Infinity, i * this.context + start + i + 1, (i + 1) * this.context);
      }
    });
  }

  /** Full chunks share one graph, and a shorter last chunk reads the front of the same inputs. */
  #graphFor(length: number): { graph: Graph; logits: Tensor<'f32'> } {
    const front = (input: Tensor): Tensor =>
      length === this.chunk ? input : ops.slice(input, input.shape.length - 1, 0, length);
    const logits = llamaLogits(this.config, this.weights, this.#caches, {
      tokens: front(this.#tokens),
      positions: front(this.#positions),
      mask: front(this.#mask),
    });
    return { graph: new Graph([logits]), logits };
  }
}
