// A Hugging Face config.json, in the keys that a GGUF file of the same model has.
import { FileError } from '../../errors.js';
import { readText } from '../../files.js';
import type { MetadataValue } from '../../weights/tensor-info.js';
import { type Keys, mostLayers } from './cache-layout.js';

type Config = Record<string, unknown>;

const architecturesByType: Record<string, string> = {
  gemma3_text: 'gemma3',
  gemma3n_text: 'gemma3n',
  gpt_oss: 'gpt-oss',
  llama4_text: 'llama4',
  falcon_h1: 'falcon-h1',
  qwen3_next: 'qwen3next',
};

/** Gives a word for each layer, in whichever of the many ways the config has. */
function layerKindsOf(
  config: Config,
  layers: number,
  count: (name: string) => number | undefined,
): string[] {
  const listed = config.layer_types ?? config.layers_block_type;
  if (Array.isArray(listed)) return listed.map(String);
  const { hybrid_override_pattern: letters, full_attn_idxs: attending } = config;
  if (typeof letters === 'string')
    return [...letters].map((letter) => ({ M: 'mamba', '*': 'attention' })[letter] ?? 'mlp');
  return Array.from({ length: layers }, (_, layer) => {
    if (Array.isArray(attending)) return attending.includes(layer) ? 'attention' : 'conv';
    const period = count('attn_layer_period');
    return period && layer % period !== count('attn_layer_offset') ? 'mamba' : 'attention';
  });
}

function stateKeysOf(count: (...names: string[]) => number | undefined, width: number): Config {
  const times = (a: number | undefined, b: number | undefined): number | undefined =>
    a && b && a * b;
  return {
    'shortconv.l_cache': count('conv_L_cache'),
    'ssm.conv_kernel': count('linear_conv_kernel_dim', 'mamba_d_conv', 'conv_kernel'),
    'ssm.state_size': count('linear_key_head_dim', 'mamba_d_state', 'ssm_state_size', 'state_size'),
    'ssm.group_count': count('linear_num_key_heads', 'mamba_n_groups', 'n_groups'),
    'ssm.inner_size':
      times(count('linear_num_value_heads'), count('linear_value_head_dim')) ??
      times(count('mamba_num_heads'), count('mamba_head_dim')) ??
      count('mamba_d_ssm') ??
      times(count('mamba_expand', 'expand'), width),
  };
}

export function keysOfConfig(whole: Config): Keys {
  // A model that also sees or hears has its language model one level down.
  const config = { ...whole, ...(whole.text_config as Config | undefined) };
  const count = (...names: string[]): number | undefined =>
    names.map((name) => config[name]).find((value): value is number => Number.isSafeInteger(value));
  const [layers = 0, width = 0] = [
    count('num_hidden_layers', 'n_layer'),
    count('hidden_size', 'n_embd', 'd_model'),
  ];
  const heads = count('num_attention_heads', 'n_head') ?? 0;
  const kinds = layerKindsOf(config, Math.min(layers, mostLayers), count).slice(0, mostLayers);
  const rank = count('kv_lora_rank');
  const keyHeads = rank ? 1 : (count('num_key_value_heads') ?? heads);
  const length = rank
    ? rank + (count('qk_rope_head_dim') ?? 0)
    : count('head_dim', 'attention_head_dim');
  const isListed = Array.isArray(config.layer_types);
  const keys: Config = {
    block_count: layers,
    embedding_length: width,
    context_length: count('max_position_embeddings'),
    vocab_size: count('vocab_size'),
    feed_forward_length: kinds.map((kind) =>
      kind === 'mamba' && config.hybrid_override_pattern ? 0 : (count('intermediate_size') ?? 0),
    ),
    expert_feed_forward_length: count('moe_intermediate_size'),
    expert_used_count: count('num_experts_per_tok'),
    full_attention_interval: isListed ? 1 : count('full_attention_interval'),
    'attention.head_count': heads,
    'attention.head_count_kv': kinds.map((kind) =>
      /linear|mamba|conv|mlp/.test(kind) ? 0 : keyHeads,
    ),
    'attention.key_length': length,
    'attention.value_length': length,
    'attention.key_length_mla': rank,
    'attention.shared_kv_layers': count('num_kv_shared_layers'),
    'attention.sliding_window': count('sliding_window', 'attention_chunk_size'),
    'attention.sliding_window_pattern': isListed
      ? kinds.map((kind) => /sliding|chunked/.test(kind))
      : count('sliding_window_pattern'),
    ...stateKeysOf(count, width),
  };
  const type = String(config.model_type);
  const architecture = Object.hasOwn(architecturesByType, type)
    ? (architecturesByType[type] as string)
    : type;
  const known = Object.entries(keys).filter(([, value]) => value !== undefined);
  return new Map([
    ['general.architecture', architecture],
    ...known.map(([name, value]): [string, MetadataValue] => [
      `${architecture}.${name}`,
      value as MetadataValue,
    ]),
  ]);
}

export async function readConfigKeys(path: string): Promise<Keys> {
  const text = await readText(path);
  try {
    return keysOfConfig({ ...JSON.parse(text) });
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new FileError(`${path}: it is not JSON: ${error.message}`);
  }
}
