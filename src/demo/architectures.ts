// Two-layer models of the kinds whose graphs llama.cpp schedules differently. Each has seeded weights
// and the demo's vocabulary.
import { uniformFloat32 } from 'pure-rand/distribution/uniformFloat32';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';
import type { GgufContent, GgufTensor, GgufValue } from '../weights/gguf-writer.js';
import { seededModel } from './seeded-model.js';

type Shapes = Record<string, number[]>;

export interface ModelSketch {
  architecture: string;
  width: number;
  /** These lack the architecture's prefix. A plain number is a count. */
  keys: Record<string, number | GgufValue>;
  layers: Shapes[];
  /** The tensors that are in no layer, apart from the embeddings. */
  outside?: Shapes;
}

const vocabulary = 260;

export function modelOf(sketch: ModelSketch, seed = 1): GgufContent {
  const { architecture, width, keys, layers, outside = { output_norm: [width] } } = sketch;
  const generator = xoroshiro128plus(seed);
  generator.jump(); // A small seed's first outputs are far from uniform.
  const random = (shape: number[], spread: number, mean = 0): GgufTensor => ({
    shape,
    data: Float32Array.from(
      { length: shape.reduce((product, extent) => product * extent) },
      () => mean + spread * (uniformFloat32(generator) - 0.5),
    ),
  });
  const weightsFor = (stem: string, shape: number[]): GgufTensor => {
    if (stem.endsWith('ssm_a')) return random(shape, 1, -0.6); // A state must decay.
    if (/(norm|ssm_d)$/.test(stem)) return random(shape, 0.2, 1);
    return random(shape, 3 / Math.sqrt(shape[0] as number));
  };

  const allKeys: ModelSketch['keys'] = {
    context_length: 32_768,
    embedding_length: width,
    block_count: layers.length,
    'attention.layer_norm_rms_epsilon': { type: 'f32', value: 1e-5 },
    ...keys,
  };
  const shapes = [
    ...Object.entries({ token_embd: [width, vocabulary], ...outside }),
    ...layers.flatMap((layer, index) =>
      Object.entries(layer).map(([stem, shape]) => [`blk.${index}.${stem}`, shape] as const),
    ),
  ];
  return {
    metadata: Object.fromEntries([
      ['general.architecture', { type: 'string', value: architecture }],
      ...Object.entries(allKeys).map(([key, value]) => [
        `${architecture}.${key}`,
        typeof value === 'number' ? { type: 'u32', value } : value,
      ]),
      ...Object.entries(seededModel().metadata).filter(([key]) => key.startsWith('tokenizer.')),
    ]),
    tensors: Object.fromEntries(
      shapes.map(([stem, shape]) => [
        /\.(bias|ssm_a|ssm_d)$/.test(stem) ? stem : `${stem}.weight`,
        weightsFor(stem, shape),
      ]),
    ),
  };
}

export const twoHeads = { 'attention.head_count': 2, 'attention.head_count_kv': 2 };

export const attention = (width: number): Shapes => ({
  attn_norm: [width],
  ...Object.fromEntries(['q', 'k', 'v', 'output'].map((part) => [`attn_${part}`, [width, width]])),
});

export const headNorms = (width: number): Shapes => ({
  attn_q_norm: [width / 2],
  attn_k_norm: [width / 2],
});

export const feedForward = (width: number, inner: number): Shapes => ({
  ffn_gate: [width, inner],
  ffn_up: [width, inner],
  ffn_down: [inner, width],
});

/** A llama model whose layers choose two of four experts. */
export function expertsSketch(width = 64, inner = 128): ModelSketch {
  const layer = {
    ...attention(width),
    ffn_norm: [width],
    ffn_gate_inp: [width, 4],
    ffn_gate_exps: [width, inner, 4],
    ffn_up_exps: [width, inner, 4],
    ffn_down_exps: [inner, width, 4],
  };
  const keys = { feed_forward_length: inner, ...twoHeads, expert_count: 4, expert_used_count: 2 };
  return { architecture: 'llama', width, keys, layers: [layer, layer] };
}

export function mambaSketch(width = 64): ModelSketch {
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
  return { architecture: 'mamba', width, keys, layers: [layer, layer] };
}

/** One layer of linear attention with a recurrent state, and one of full attention. */
export function qwen35Sketch(width = 64, inner = 128): ModelSketch {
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
  const keys: ModelSketch['keys'] = {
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
  return { architecture: 'qwen35', width, keys, layers: [linear, full], outside };
}

export const architectures = {
  dense: (seed: number) => seededModel(seed),
  moe: (seed: number) => modelOf(expertsSketch(), seed),
  recurrent: (seed: number) => modelOf(mambaSketch(), seed),
  // In a narrower one, the allocator never puts a CPU split's result over the source of a copy.
  hybrid: (seed: number) => modelOf(qwen35Sketch(256, 384), seed),
} satisfies Record<string, (seed: number) => GgufContent>;

export type Architecture = keyof typeof architectures;
export const architectureNames = Object.keys(architectures) as Architecture[];
