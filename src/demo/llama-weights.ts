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
  const weight = await file.load(scheduler);
  const norm = (name: string): Leaf => weight(`${name}.weight`, [width]);
  const linear = (name: string, from: number, to: number): Linear => ({
    weight: weight(`${name}.weight`, [from, to]),
    bias: file.has(`${name}.bias`) ? weight(`${name}.bias`, [to]) : undefined,
  });

  const tokens = config.vocabulary.length;
  const { weight: embeddings } = linear('token_embd', width, tokens);
  const layers: Layer[] = [];
  for (let i = 0; i < config.layers; i++) {
    layers.push({
      attentionNorm: norm(`blk.${i}.attn_norm`),
      query: linear(`blk.${i}.attn_q`, width, heads * keySize),
      key: linear(`blk.${i}.attn_k`, width, keyValueHeads * keySize),
      value: linear(`blk.${i}.attn_v`, width, keyValueHeads * valueSize),
      attentionOutput: linear(`blk.${i}.attn_output`, heads * valueSize, width),
      feedForwardNorm: norm(`blk.${i}.ffn_norm`),
      gate: linear(`blk.${i}.ffn_gate`, width, feedForward),
      up: linear(`blk.${i}.ffn_up`, width, feedForward),
      down: linear(`blk.${i}.ffn_down`, feedForward, width),
    });
  }
  const ropeFrequencies = scheduler.tensor('rope_freqs', 'f32', [config.ropeFrequencies.length]);
  await ropeFrequencies.write((values) => values.set(config.ropeFrequencies));
  return {
    embeddings,
    ropeFrequencies,
    layers,
    outputNorm: norm('output_norm'),
    output: file.has('output.weight') ? linear('output', width, tokens) : { weight: embeddings },
  };
}
