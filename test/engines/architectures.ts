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
