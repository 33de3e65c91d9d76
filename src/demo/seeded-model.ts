import { uniformFloat32 } from 'pure-rand/distribution/uniformFloat32';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import type { GgufContent, GgufTensor, GgufValue } from '../weights/gguf-writer.js';
import { sampleText } from './sample-text.js';
import { byteToken } from './tokenizer.js';

const tiny = { width: 64, layers: 2, heads: 4, keyValueHeads: 2, feedForward: 128 };

const bytes = Array.from({ length: 256 }, (_, byte) => byteToken(byte));
const vocabulary = ['<unk>', '<s>', '</s>', ...bytes, '\u2581'];
/** GGUF numbers these kinds of token: unknown, control, byte and normal. */
const tokenTypes = [2, 3, 3, ...bytes.map(() => 6), 1];

/**
 * Leans each token's output row towards the embeddings of the tokens that precede it in the sample
 * text. A wholly random model guesses so badly that corrupting its prompt may as well improve it.
 */
function fitToSampleText(output: Float32Array, embeddings: Float32Array, width: number): void {
  const ids = Array.from(sampleText, (letter) =>
    vocabulary.indexOf(letter === ' ' ? '\u2581' : byteToken(letter.charCodeAt(0))),
  );
  const pairCounts = new Map<number, number>();
  for (let i = 1; i < ids.length; i++) {
    const pair = (ids[i - 1] as number) * vocabulary.length + (ids[i] as number);
    pairCounts.set(pair, (pairCounts.get(pair) ?? 0) + 1);
  }
  for (const [pair, count] of pairCounts) {
    const before = embeddings.subarray(Math.floor(pair / vocabulary.length) * width);
    const row = output.subarray((pair % vocabulary.length) * width).subarray(0, width);
    const strength = (3 + Math.log(count)) / width;
    row.set(row.map((value, i) => value + strength * (before[i] as number)));
  }
}

/** A llama model with a byte vocabulary, which llama.cpp loads as well. */
export function seededModel(seed = 1, sizes: typeof tiny = tiny): GgufContent {
  const { width, layers, heads, keyValueHeads, feedForward } = sizes;
  const generator = xoroshiro128plus(seed);
  generator.jump(); // A small seed's first outputs are far from uniform.
  const random = (
    shape: number[],
    deviation: number,
    mean = 0,
  ): GgufTensor & { data: Float32Array } => ({
    shape,
    data: Float32Array.from(
      { length: shape.reduce((product, extent) => product * extent) },
      () => mean + deviation * Math.sqrt(12) * (uniformFloat32(generator) - 0.5),
    ),
  });
  const linear = (from: number, to: number, gain = 1) => random([from, to], gain / Math.sqrt(from));
  const norm = () => random([width], 0.1, 1);

  const embeddings = random([width, vocabulary.length], 1);
  const output = linear(width, vocabulary.length, 0.3);
  fitToSampleText(output.data, embeddings.data, width);
  const tensors: Record<string, GgufTensor> = {
    'token_embd.weight': embeddings,
    'output_norm.weight': norm(),
    'output.weight': output,
  };
  const keyValueWidth = (width / heads) * keyValueHeads;
  for (let i = 0; i < layers; i++) {
    // Sharp attention, so that a wrong position or mask shows in the logits.
    tensors[`blk.${i}.attn_norm.weight`] = norm();
    tensors[`blk.${i}.attn_q.weight`] = linear(width, width, 1.5);
    tensors[`blk.${i}.attn_k.weight`] = linear(width, keyValueWidth, 1.5);
    tensors[`blk.${i}.attn_v.weight`] = linear(width, keyValueWidth);
    tensors[`blk.${i}.attn_output.weight`] = linear(width, width, 0.5);
    tensors[`blk.${i}.ffn_norm.weight`] = norm();
    tensors[`blk.${i}.ffn_gate.weight`] = linear(width, feedForward);
    tensors[`blk.${i}.ffn_up.weight`] = linear(width, feedForward);
    tensors[`blk.${i}.ffn_down.weight`] = linear(feedForward, width, 0.3);
  }

  const count = (value: number): GgufValue => ({ type: 'u32', value });
  const metadata: Record<string, GgufValue> = {
    'general.architecture': { type: 'string', value: 'llama' },
    'general.name': { type: 'string', value: `hostfence test model, seed ${seed}` },
    'llama.context_length': count(8192),
    'llama.embedding_length': count(width),
    'llama.block_count': count(layers),
    'llama.feed_forward_length': count(feedForward),
    'llama.attention.head_count': count(heads),
    'llama.attention.head_count_kv': count(keyValueHeads),
    'llama.attention.layer_norm_rms_epsilon': { type: 'f32', value: 1e-5 },
    'tokenizer.ggml.model': { type: 'string', value: 'llama' },
    'tokenizer.ggml.tokens': { type: 'string', value: vocabulary },
    'tokenizer.ggml.scores': { type: 'f32', value: vocabulary.map(() => 0) },
    'tokenizer.ggml.token_type': { type: 'i32', value: tokenTypes },
    'tokenizer.ggml.unknown_token_id': count(0),
    'tokenizer.ggml.bos_token_id': count(1),
    'tokenizer.ggml.eos_token_id': count(2),
    'tokenizer.ggml.add_space_prefix': { type: 'bool', value: false },
  };
  return { metadata, tensors };
}
