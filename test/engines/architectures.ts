// Two-layer models whose graphs write host memory: ggml computes their first op in place, over the
// embedding that the CPU looked up.
import {
  attention,
  feedForward,
  headNorms,
  mambaSketch,
  modelOf,
  qwen35Sketch,
  twoHeads,
} from '../../src/demo/architectures.js';
import { encodeGguf } from '../../src/weights/gguf-writer.js';

const fileOf = (sketch) => encodeGguf(modelOf(sketch));
const [width, inner] = [64, 128];

export const qwen35Model = (...sizes) => fileOf(qwen35Sketch(...sizes));
export const mambaModel = () => fileOf(mambaSketch());

export function gemmaModel() {
  const layer = { ...attention(width), ffn_norm: [width], ...feedForward(width, inner) };
  const keys = { feed_forward_length: inner, ...twoHeads };
  return fileOf({ architecture: 'gemma', width, keys, layers: [layer, layer] });
}

/** Its sliding window gives it two caches and two masks. */
export function gemma3Model() {
  const layer = {
    ...attention(width),
    ...headNorms(width),
    post_attention_norm: [width],
    ffn_norm: [width],
    post_ffw_norm: [width],
    ...feedForward(width, inner),
  };
  const keys = {
    feed_forward_length: inner,
    ...twoHeads,
    'attention.sliding_window': 64,
    'attention.sliding_window_pattern': 2,
  };
  return fileOf({ architecture: 'gemma3', width, keys, layers: [layer, layer] });
}

/** One layer of short convolution, and one of attention. */
export function lfm2Model() {
  const common = { attn_norm: [width], ffn_norm: [width], ...feedForward(width, inner) };
  const convolution = {
    ...common,
    'shortconv.conv': [3, width],
    'shortconv.in_proj': [width, 3 * width],
    'shortconv.out_proj': [width, width],
  };
  const keys = {
    feed_forward_length: inner,
    'attention.head_count': 2,
    'attention.head_count_kv': { type: 'u32', value: [0, 2] },
    'shortconv.l_cache': 3,
  };
  const layers = [convolution, { ...attention(width), ...headNorms(width), ...common }];
  return fileOf({
    architecture: 'lfm2',
    width,
    keys,
    layers,
    outside: { token_embd_norm: [width] },
  });
}

/** Latent attention, which keeps one compressed vector for each token. */
export function deepseekModel() {
  const [heads, rank, rope, plain] = [2, 96, 32, 32];
  const layer = {
    attn_norm: [width],
    attn_q_a: [width, 32],
    attn_q_a_norm: [32],
    attn_q_b: [32, heads * (plain + rope)],
    attn_kv_a_mqa: [width, rank + rope],
    attn_kv_a_norm: [rank],
    attn_k_b: [plain, rank, heads],
    attn_v_b: [rank, plain, heads],
    attn_output: [heads * plain, width],
    ffn_norm: [width],
    ...feedForward(width, inner),
  };
  const keys = {
    ...{ feed_forward_length: inner, leading_dense_block_count: 2, vocab_size: 260 },
    ...{
      expert_feed_forward_length: 32,
      expert_count: 2,
      expert_used_count: 1,
      expert_shared_count: 1,
    },
    'rope.dimension_count': rope,
    'attention.head_count': heads,
    'attention.head_count_kv': 1,
    'attention.q_lora_rank': 32,
    'attention.kv_lora_rank': rank,
    'attention.key_length': rank + rope,
    'attention.value_length': rank,
    'attention.key_length_mla': plain + rope,
    'attention.value_length_mla': plain,
  };
  const outside = { output_norm: [width], output: [width, 260] };
  return fileOf({ architecture: 'deepseek2', width, keys, layers: [layer, layer], outside });
}
