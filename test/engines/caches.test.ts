// The doctor's sizes of caches, against those that llama.cpp 9222 logs as it allocates them.
import { expect, test } from 'vitest';
import { cacheLayoutOf } from '../../src/doctor/model/cache-layout.js';
import { keysOfConfig } from '../../src/doctor/model/config-keys.js';
import { needOf } from '../../src/doctor/model/need.js';
import { mib } from '../support/machines.js';
import { execute, hostfence } from '../support/processes.js';
import { deepseekModel, gemma3Model, lfm2Model, mambaModel, qwen35Model } from './architectures.js';
import { file, prefix, withWholeLog } from './engine.js';
import { denseModel } from './other-models.js';

const common = { num_hidden_layers: 2, hidden_size: 64, num_attention_heads: 2 };
const linear = {
  linear_conv_kernel_dim: 4,
  linear_key_head_dim: 128,
  linear_value_head_dim: 128,
  linear_num_key_heads: 2,
  linear_num_value_heads: 2,
};

/** Each model has its GGUF file, and the config.json that it would have been converted from. */
const models = {
  'grouped heads': [denseModel(), { ...common, model_type: 'llama', num_key_value_heads: 1 }],
  'a sliding window': [
    gemma3Model(),
    {
      text_config: {
        ...common,
        model_type: 'gemma3_text',
        sliding_window: 64,
        layer_types: ['sliding_attention', 'full_attention'],
      },
    },
  ],
  'latent attention': [
    deepseekModel(),
    { ...common, model_type: 'deepseek_v3', kv_lora_rank: 96, qk_rope_head_dim: 32 },
  ],
  'linear attention': [
    qwen35Model(256),
    {
      ...common,
      ...linear,
      model_type: 'qwen3_5_text',
      hidden_size: 256,
      layer_types: ['linear_attention', 'full_attention'],
    },
  ],
  convolutions: [
    lfm2Model(),
    { ...common, model_type: 'lfm2', conv_L_cache: 3, full_attn_idxs: [1] },
  ],
  'only a state': [
    mambaModel(),
    {
      model_type: 'mamba',
      num_hidden_layers: 2,
      hidden_size: 64,
      expand: 2,
      conv_kernel: 4,
      state_size: 16,
    },
  ],
};
const reading = file('reading.json', '{"version": 1, "platform": "linux", "devices": []}');

const wholeLog = withWholeLog();

function loggedBytes(path, context, cacheType, parallel) {
  const flags = `-c ${context} -np ${parallel} -ctk ${cacheType} -ctv ${cacheType} -fa on -p a -n 1 -t 1 -no-cnv --no-warmup -fit off -v`;
  const { stderr } = execute(
    `${prefix}/bin/llama-completion`,
    ['-m', path, ...flags.split(' ')],
    wholeLog,
  );
  const sizes = stderr.match(/(?<=(llama_kv_cache|llama_memory_recurrent): size = +)[\d.]+/g);
  expect(sizes, stderr).not.toBeNull();
  return mib * sizes.reduce((sum, size) => sum + Number(size), 0);
}

// The log has hundredths of a MiB, so a small state takes many sequences to be measured.
test.each([
  ['grouped heads', 16_384, 'f16', 1],
  ['grouped heads', 30_000, 'q8_0', 3],
  ['a sliding window', 8192, 'f16', 1],
  ['a sliding window', 16_384, 'q4_0', 4],
  ['latent attention', 8192, 'f16', 1],
  ['linear attention', 1024, 'f16', 1],
  ['linear attention', 4096, 'q8_0', 16],
  ['convolutions', 8192, 'f32', 2],
  ['only a state', 16_384, 'f16', 64],
])(
  'with %s, %i tokens of %s in %i sequences are within a twentieth',
  (name, context, cacheType, parallel) => {
    const [bytes, config] = models[name];
    const path = file('model.gguf', bytes);
    const flags =
      `--json --context ${context} --cache-type ${cacheType} --parallel ${parallel}`.split(' ');
    const { cacheBytes } = JSON.parse(
      hostfence(['doctor', '--reading', reading, '--model', path, ...flags]).stdout,
    ).model;
    expect(Math.abs(cacheBytes / loggedBytes(path, context, cacheType, parallel) - 1)).toBeLessThan(
      0.05,
    );
    const layout = cacheLayoutOf(keysOfConfig(config));
    expect(needOf({ weightBytes: 0, layout, context, cacheType, parallel }).cacheBytes).toBe(
      cacheBytes,
    );
  },
);
