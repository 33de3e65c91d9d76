// A tiny llama with random BF16 weights, in Hugging Face's layout, so that nothing is downloaded.
import { createHash } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const [vocabulary, width, keyWidth, inner, layers] = [64, 32, 16, 48, 2];

const config = {
  model_type: 'llama',
  vocab_size: vocabulary,
  hidden_size: width,
  intermediate_size: inner,
  num_hidden_layers: layers,
  num_attention_heads: 4,
  num_key_value_heads: 2,
  rms_norm_eps: 1e-5,
  rope_theta: 10_000,
};

/** @type {Record<string, number[]>} */
const shapes = {
  'model.embed_tokens': [vocabulary, width],
  'model.norm': [width],
  lm_head: [vocabulary, width],
};
for (let i = 0; i < layers; i++) {
  const ofLayer = {
    input_layernorm: [width],
    'self_attn.q_proj': [width, width],
    'self_attn.k_proj': [keyWidth, width],
    'self_attn.v_proj': [keyWidth, width],
    'self_attn.o_proj': [width, width],
    post_attention_layernorm: [width],
    'mlp.gate_proj': [inner, width],
    'mlp.up_proj': [inner, width],
    'mlp.down_proj': [width, inner],
  };
  for (const [name, shape] of Object.entries(ofLayer)) shapes[`model.layers.${i}.${name}`] = shape;
}

/**
 * Gains are near 1, and matrices near 0. A BF16 is the upper half of a float.
 * @param {string} name
 * @param {number[]} shape
 */
function weightsOf(name, [rows = 1, columns]) {
  const outputLength = rows * (columns ?? 1);
  const noise = createHash('shake128', { outputLength }).update(name).digest();
  const floats = Float32Array.from(noise, (byte) => (columns ? 0 : 1) + (byte - 127.5) / 400);
  return Buffer.from(
    Uint16Array.from(new Uint32Array(floats.buffer), (bits) => bits >>> 16).buffer,
  );
}

/** Writes it to a temporary folder. */
export function tinyCheckpoint() {
  /** @type {Record<string, object>} */
  const header = {};
  let end = 0;
  const data = Object.entries(shapes).map(([name, shape]) => {
    const bytes = weightsOf(name, shape);
    header[`${name}.weight`] = { dtype: 'BF16', shape, data_offsets: [end, end + bytes.length] };
    end += bytes.length;
    return bytes;
  });
  const text = Buffer.from(JSON.stringify(header));
  const length = Buffer.from(BigUint64Array.of(BigInt(text.length)).buffer);
  const folder = mkdtempSync(join(tmpdir(), 'tiny-llama-'));
  writeFileSync(join(folder, 'config.json'), JSON.stringify(config));
  writeFileSync(join(folder, 'model.safetensors'), Buffer.concat([length, text, ...data]));
  return { folder, remove: () => rmSync(folder, { recursive: true }) };
}
