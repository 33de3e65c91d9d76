import { show } from '../validate.js';
import type { ModelFile } from './model-file.js';

export interface LlamaConfig {
  vocabulary: string[];
  trainedContext: number;
  layers: number;
  width: number;
  feedForward: number;
  heads: number;
  keyValueHeads: number;
  keySize: number;
  valueSize: number;
  normEpsilon: number;
  attentionScale: number;
  /** Radians a position, for each pair that turns. */
  ropeFrequencies: number[];
}

/** The share of a pair's frequency that YaRN slows down: none for fast pairs, all for slow ones. */
function yarnShare(pair: number, dimensions: number, base: number, context: number): number {
  const pairThatTurns = (times: number): number =>
    (dimensions * Math.log(context / (2 * Math.PI * times))) / (2 * Math.log(base));
  const first = Math.max(0, Math.floor(pairThatTurns(32)));
  const last = Math.min(dimensions - 1, Math.ceil(pairThatTurns(1)));
  return Math.min(1, Math.max(0, (pair - first) / Math.max(0.001, last - first)));
}

function readRope(
  file: ModelFile,
  keySize: number,
  trainedContext: number,
): { frequencies: number[]; gain: number } {
  const dimensions = file.count('llama.rope.dimension_count', keySize);
  if (dimensions !== keySize || dimensions % 2 !== 0 || dimensions > 2 ** 16) {
    throw file.error(`rope must cover all of an even head size, not ${dimensions} of ${keySize}`);
  }
  const base = file.number('llama.rope.freq_base', 10000);
  const scaling = file.value('llama.rope.scaling.type') ?? 'linear';
  if (scaling !== 'none' && scaling !== 'linear' && scaling !== 'yarn') {
    throw file.error(`the demo has no rope scaling ${show(scaling)}`);
  }
  const stated = file.number(
    'llama.rope.scaling.factor',
    file.number('llama.rope.scale_linear', 0),
  );
  const factor = scaling === 'none' || stated === 0 ? 1 : stated;
  const original = file.count('llama.rope.scaling.original_context_length', trainedContext);
  const pairs = dimensions / 2;
  const divisors = file.has('rope_freqs.weight') ? file.readVector('rope_freqs.weight', pairs) : [];

  const frequencies = Array.from({ length: pairs }, (_, pair) => {
    const slowed = scaling === 'yarn' ? yarnShare(pair, dimensions, base, original) : 1;
    return (base ** (-pair / pairs) / (divisors[pair] ?? 1)) * (1 - slowed + slowed / factor);
  });
  const yarnGain = scaling === 'yarn' ? 1 + 0.1 * Math.log(factor) : 1;
  return { frequencies, gain: yarnGain * file.number('llama.rope.scaling.attn_factor', 1) };
}

export function readLlamaConfig(file: ModelFile): LlamaConfig {
  const architecture = file.value('general.architecture');
  if (architecture !== 'llama') {
    throw file.error(`its architecture is ${show(architecture)}, and the demo takes only 'llama'`);
  }
  if (file.number('llama.expert_count', 0) > 0) {
    throw file.error('it is a mixture of experts, and the demo takes only dense models');
  }
  const vocabulary = file.value('tokenizer.ggml.tokens');
  if (!Array.isArray(vocabulary) || vocabulary.length === 0)
    throw file.error('it has no vocabulary');

  const trainedContext = file.count('llama.context_length');
  const width = file.count('llama.embedding_length');
  const heads = file.count('llama.attention.head_count');
  const keyValueHeads = file.count('llama.attention.head_count_kv', heads);
  if (heads % keyValueHeads !== 0) {
    throw file.error(`${keyValueHeads} key heads do not divide ${heads} heads`);
  }
  const keySize = file.count('llama.attention.key_length', width / heads);
  const rope = readRope(file, keySize, trainedContext);
  return {
    vocabulary: vocabulary.map(String),
    trainedContext,
    layers: file.count('llama.block_count'),
    width,
    feedForward: file.count('llama.feed_forward_length'),
    heads,
    keyValueHeads,
    keySize,
    valueSize: file.count('llama.attention.value_length', width / heads),
    normEpsilon: file.number('llama.attention.layer_norm_rms_epsilon'),
    // Rope's gain applies to queries and to keys, and so twice to their product.
    attentionScale: rope.gain ** 2 / Math.sqrt(keySize),
    ropeFrequencies: rope.frequencies,
  };
}
