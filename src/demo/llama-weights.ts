import type { Leaf, Scheduler } from '../index.js';
import type { LlamaConfig } from './llama-config.js';
import type { ModelFile } from './model-file.js';

export interface Linear {
  weight: Leaf;
  bias?: Leaf;
}

export interface Layer {
  attentionNorm: Leaf;
  query: Linear;
  key: Linear;
  value: Linear;
  attentionOutput: Linear;
  feedForwardNorm: Leaf;
  gate: Linear;
  up: Linear;
  down: Linear;
}

export interface LlamaWeights {
  embeddings: Leaf;
  ropeFrequencies: Leaf;
  layers: Layer[];
  outputNorm: Leaf;
  output: Linear;
}

export async function loadLlamaWeights(
  scheduler: Scheduler,
  file: ModelFile,
  config: LlamaConfig,
): Promise<LlamaWeights> {
  const { width, feedForward, heads, keyValueHeads, keySize, valueSize } = config;
  const norm = (name: string): Promise<Leaf> => file.load(scheduler, `${name}.weight`, [width]);
  const linear = async (name: string, from: number, to: number): Promise<Linear> => ({
    weight: await file.load(scheduler, `${name}.weight`, [from, to]),
    bias: file.has(`${name}.bias`) ? await file.load(scheduler, `${name}.bias`, [to]) : undefined,
  });

  const tokens = config.vocabulary.length;
  const { weight: embeddings } = await linear('token_embd', width, tokens);
  const layers: Layer[] = [];
  for (let i = 0; i < config.layers; i++) {
    layers.push({
      attentionNorm: await norm(`blk.${i}.attn_norm`),
      query: await linear(`blk.${i}.attn_q`, width, heads * keySize),
      key: await linear(`blk.${i}.attn_k`, width, keyValueHeads * keySize),
      value: await linear(`blk.${i}.attn_v`, width, keyValueHeads * valueSize),
      attentionOutput: await linear(`blk.${i}.attn_output`, heads * valueSize, width),
      feedForwardNorm: await norm(`blk.${i}.ffn_norm`),
      gate: await linear(`blk.${i}.ffn_gate`, width, feedForward),
      up: await linear(`blk.${i}.ffn_up`, width, feedForward),
      down: await linear(`blk.${i}.ffn_down`, feedForward, width),
    });
  }
  const ropeFrequencies = scheduler.tensor('rope_freqs', 'f32', [config.ropeFrequencies.length]);
  await ropeFrequencies.write((values) => values.set(config.ropeFrequencies));
  return {
    embeddings,
    ropeFrequencies,
    layers,
    outputNorm: await norm('output_norm'),
    output: file.has('output.weight')
      ? await linear('output', width, tokens)
      : { weight: embeddings },
  };
}
