// What a model keeps for a context, by the keys of its GGUF file. The rules are llama.cpp's.
import type { MetadataValue } from '../../weights/tensor-info.js';

export type Keys = ReadonlyMap<string, MetadataValue>;

export interface CacheLayer {
  /** Elements of keys and values for each token. */
  perToken: number;
  /** A layer with a sliding window keeps only about this many tokens. */
  window?: number;
  /** Floats of recurrent state for each sequence. */
  perSequence: number;
}

export interface CacheLayout {
  layers: CacheLayer[];
  width: number;
  feedForward: number;
  vocabulary: number;
  /** The context that the model was trained for, if it says. */
  trainedContext: number | undefined;
}

export const mostLayers = 4096;

/** In these, one layer in so many sees the whole context, and the others a window. Other files' windows are not used. */
const windowPeriods = new Map(
  Object.entries({
    gemma2: 2,
    gemma3: 6,
    gemma3n: 5,
    cohere2: 4,
    'gpt-oss': 2,
    llama4: 4,
    exaone4: 4,
    olmo2: 4,
  }),
);
const usualWindows = new Map(Object.entries({ gemma2: 4096, llama4: 8192 }));

class ArchitectureKeys {
  readonly architecture: string;

  constructor(readonly keys: Keys) {
    this.architecture = String(keys.get('general.architecture'));
  }

  raw(name: string): MetadataValue | undefined {
    return this.keys.get(`${this.architecture}.${name}`);
  }

  /** A key has one value for all layers, or a list. */
  count(name: string, layer = 0): number | undefined {
    const value = this.raw(name);
    const number = Number((Array.isArray(value) ? value[layer] : value) ?? Number.NaN);
    return Number.isSafeInteger(number) && number >= 0 ? number : undefined;
  }
}

function stateOf(keys: ArchitectureKeys, width: number): number {
  const of = (name: string): number => keys.count(name) ?? 0;
  const history = (kernel: number): number => Math.max(0, kernel - 1);
  if (of('wkv.head_size'))
    return width * ((keys.count('token_shift_count') ?? 2) + of('wkv.head_size'));
  if (of('shortconv.l_cache')) return width * history(of('shortconv.l_cache'));
  if (of('kda.head_dim'))
    return (
      of('attention.head_count') *
      of('kda.head_dim') *
      (3 * history(of('ssm.conv_kernel') || 4) + of('kda.head_dim'))
    );
  const [inner, state] = [of('ssm.inner_size'), of('ssm.state_size')];
  return (
    history(of('ssm.conv_kernel')) * (inner + 2 * of('ssm.group_count') * state) + state * inner
  );
}

function windowOf(keys: ArchitectureKeys, layer: number): number | undefined {
  const pattern = keys.raw('attention.sliding_window_pattern');
  const window = keys.count('attention.sliding_window') ?? usualWindows.get(keys.architecture);
  if (Array.isArray(pattern)) return pattern[layer] && window ? window : undefined;
  const period =
    keys.count('attention.sliding_window_pattern') ?? windowPeriods.get(keys.architecture);
  return period && window && layer % period < period - 1 ? window : undefined;
}

function layerOf(keys: ArchitectureKeys, layer: number, width: number): CacheLayer {
  const state = stateOf(keys, width);
  const heads = keys.count('attention.head_count', layer) ?? 0;
  const interval =
    keys.count('full_attention_interval') ?? (/^qwen3(next|5)/.test(keys.architecture) ? 4 : 1);
  const attends = !keys.count('wkv.head_size') && (layer + 1) % interval === 0;
  const keyHeads = attends ? (keys.count('attention.head_count_kv', layer) ?? heads) : 0;
  if (keyHeads === 0) {
    // Nemotron-H has layers that are only a feed-forward network.
    const isEmpty =
      keys.architecture.startsWith('nemotron_h') && keys.count('feed_forward_length', layer);
    return { perToken: 0, perSequence: isEmpty ? 0 : state };
  }
  const window = windowOf(keys, layer);
  const lengthOf = (part: string): number =>
    (window ? keys.count(`attention.${part}_length_swa`) : undefined) ??
    keys.count(`attention.${part}_length`) ??
    width / Math.max(1, heads);
  // Latent attention keeps one compressed vector for each token, which serves as key and as value.
  const isLatent = keys.count('attention.key_length_mla') !== undefined;
  return {
    perToken: keyHeads * (lengthOf('key') + (isLatent ? 0 : lengthOf('value'))),
    window,
    perSequence: keys.architecture === 'falcon-h1' ? state : 0,
  };
}

/** Gives nothing if the keys are not those of a language model. */
export function cacheLayoutOf(given: Keys): CacheLayout | undefined {
  const keys = new ArchitectureKeys(given);
  const [blocks, width] = [keys.count('block_count'), keys.count('embedding_length')];
  if (!blocks || blocks > mostLayers || !width) return undefined;
  // The last layers may predict further tokens, or use the caches of earlier ones.
  const cacheless =
    (keys.count('nextn_predict_layers') ?? 0) + (keys.count('attention.shared_kv_layers') ?? 0);
  const layers = Array.from({ length: Math.max(0, blocks - cacheless) }, (_, layer) =>
    layerOf(keys, layer, width),
  );
  if (!layers.some(({ perToken, perSequence }) => perToken + perSequence > 0)) return undefined;
  const tokens = given.get('tokenizer.ggml.tokens');
  const expertsWidth =
    (keys.count('expert_feed_forward_length') ?? keys.count('feed_forward_length') ?? 0) *
    (keys.count('expert_used_count') ?? 0);
  return {
    layers,
    width,
    feedForward: Math.max(
      expertsWidth,
      ...layers.map((_, layer) => keys.count('feed_forward_length', layer) ?? 0),
    ),
    vocabulary: Array.isArray(tokens) ? tokens.length : (keys.count('vocab_size') ?? 0),
    trainedContext: keys.count('context_length') || undefined,
  };
}
