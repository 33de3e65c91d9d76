// Two-layer models whose graphs write host memory: ggml computes their first op in place, over the
// embedding that the CPU looked up. Each has random weights and the demo's vocabulary.
import { seededModel } from '../../src/demo/seeded-model.js';
import { encodeGguf } from '../../src/weights/gguf-writer.js';
import { random } from './other-models.js';

const tokenizer = Object.entries(seededModel().metadata).filter(([key]) => /^tokenizer/.test(key));
const vocabulary = 260;

function weightsFor(name, shape) {
  if (name.endsWith('ssm_a')) return random(shape, 1, -0.6);
  return /norm\.weight$|ssm_d$/.test(name) ? random(shape, 0.2, 1) : random(shape);
}

/** A plain number in `keys` is a count. `layers` has the shapes of each layer's tensors. */
function modelOf(architecture, width, keys, layers, outside = { output_norm: [width] }) {
  const allKeys = {
    context_length: 32_768,
    embedding_length: width,
    block_count: layers.length,
    'attention.layer_norm_rms_epsilon': { type: 'f32', value: 1e-5 },
    ...keys,
  };
  const metadata = Object.entries(allKeys).map(([key, value]) => [
    `${architecture}.${key}`,
    value.type ? value : { type: 'u32', value },
  ]);
  const shapes = [
    ...Object.entries({ token_embd: [width, vocabulary], ...outside }),
    ...layers.flatMap((layer, index) =>
      Object.entries(layer).map(([name, shape]) => [`blk.${index}.${name}`, shape]),
    ),
  ];
  const tensors = shapes.map(([stem, shape]) => {
    const name = /\.(bias|ssm_a|ssm_d)$/.test(stem) ? stem : `${stem}.weight`;
    return [name, weightsFor(name, shape)];
  });
  return encodeGguf({
    metadata: Object.fromEntries([
      ['general.architecture', { type: 'string', value: architecture }],
      ...metadata,
      ...tokenizer,
    ]),
    tensors: Object.fromEntries(tensors),
  });
}

const twoHeads = { 'attention.head_count': 2, 'attention.head_count_kv': 2 };
const attention = (width) => ({
  attn_norm: [width],
  ...Object.fromEntries(['q', 'k', 'v', 'output'].map((part) => [`attn_${part}`, [width, width]])),
});
const headNorms = (width) => ({ attn_q_norm: [width / 2], attn_k_norm: [width / 2] });
const feedForward = (width, inner) => ({
  ffn_gate: [width, inner],
  ffn_up: [width, inner],
  ffn_down: [inner, width],
});

export function gemmaModel(width = 64, inner = 128) {
  const layer = { ...attention(width), ffn_norm: [width], ...feedForward(width, inner) };
  return modelOf('gemma', width, { feed_forward_length: inner, ...twoHeads }, [layer, layer]);
}

/** Its sliding window gives it two caches and two masks. */
export function gemma3Model(width = 64, inner = 128) {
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
  return modelOf('gemma3', width, keys, [layer, layer]);
}

/** One layer of linear attention with a recurrent state, and one of full attention. */
export function qwen35Model(width = 64, inner = 128) {
  const common = {
    attn_norm: [width],
    post_attention_norm: [width],
    ...feedForward(width, inner),
  };
  const linear = {
    ...common,
    attn_qkv: [width, 3 * width],
    attn_gate: [width, width],
    ssm_conv1d: [4, 3 * width],
    ssm_norm: [width / 2],
    'ssm_dt.bias': [2],
    ssm_a: [2],
    ssm_alpha: [width, 2],
    ssm_beta: [width, 2],
    ssm_out: [width, width],
  };
  const full = { ...attention(width), ...headNorms(width), ...common, attn_q: [width, 2 * width] };
  const keys = {
    feed_forward_length: inner,
    ...twoHeads,
    full_attention_interval: 2,
    'rope.dimension_sections': { type: 'i32', value: Array(4).fill(width / 8) },
    'ssm.inner_size': width,
    'ssm.conv_kernel': 4,
    'ssm.state_size': width / 2,
    'ssm.time_step_rank': 2,
    'ssm.group_count': 2,
  };
  const outside = { output_norm: [width], output: [width, vocabulary] };
  return modelOf('qwen35', width, keys, [linear, full], outside);
}

/** One layer of short convolution, and one of attention. */
export function lfm2Model(width = 64, inner = 128) {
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
  return modelOf('lfm2', width, keys, layers, { token_embd_norm: [width] });
}

export function mambaModel(width = 64) {
  const [inner, state, rank, kernel] = [2 * width, 16, 8, 4];
  const layer = {
    attn_norm: [width],
    ssm_in: [width, 2 * inner],
    ssm_conv1d: [kernel, inner],
    'ssm_conv1d.bias': [inner],
    ssm_x: [inner, rank + 2 * state],
    ssm_dt: [rank, inner],
    'ssm_dt.bias': [inner],
    ssm_a: [state, inner],
    ssm_d: [inner],
    ssm_out: [inner, width],
  };
  const keys = {
    feed_forward_length: 0,
    'attention.head_count': 0,
    'ssm.conv_kernel': kernel,
    'ssm.inner_size': inner,
    'ssm.state_size': state,
    'ssm.time_step_rank': rank,
  };
  return modelOf('mamba', width, keys, [layer, layer]);
}
