// A llama decoder, as Hugging Face stores one: config.json, and weights in safetensors.
import { readFile } from 'node:fs/promises';
import { openModel, ops } from 'hostfence';

/** @import { Scheduler, Tensor } from 'hostfence' */

/**
 * The tokens of one step, which may be those of several clients.
 * @typedef {object} Batch
 * @property {Tensor} tokens
 * @property {Tensor} positions Each token's place in its own sequence.
 * @property {Tensor} cells The row of the caches that each token is stored in.
 * @property {Tensor} mask `[cache size, tokens]`: 0 where a token may look, else minus infinity.
 * @property {Tensor} wanted The tokens whose logits are needed. There may be none.
 */

/**
 * Loads the weights, and makes caches of `cacheSize` cells.
 * @param {Scheduler} scheduler
 * @param {string} folder
 * @param {number} cacheSize
 */
export async function loadDecoder(scheduler, folder, cacheSize) {
  const config = JSON.parse(await readFile(`${folder}/config.json`, 'utf8'));
  // Transformers 5 has moved rope's settings into an object of their own.
  const { rope_theta: theta = 10_000, rope_type: rope = 'default' } =
    config.rope_parameters ?? config;
  const hasBiases = config.attention_bias || config.mlp_bias;
  if (config.model_type !== 'llama' || rope !== 'default' || config.rope_scaling || hasBiases)
    throw new Error(`${folder} is not a llama with plain rope and no biases`);
  const { num_attention_heads: heads, num_key_value_heads: keyHeads = heads } = config;
  const { head_dim: headSize = config.hidden_size / heads } = config;

  const file = openModel(folder);
  const weights = await scheduler.load(file).finally(() => file.close());
  /** @param {string} name */
  const weight = (name) => {
    const found = weights.get(`${name}.weight`);
    if (!found) throw new Error(`${folder} has no ${name}.weight`);
    return found;
  };
  const frequencies = scheduler.tensor('frequencies', 'f32', [headSize / 2]);
  await frequencies.write((all) => all.set(all.map((_, pair) => theta ** (-pair / all.length))));
  const layers = Array.from({ length: config.num_hidden_layers }, (_, i) => ({
    name: `model.layers.${i}`,
    keyCache: scheduler.tensor(`keys.${i}`, 'f32', [keyHeads * headSize, cacheSize]),
    valueCache: scheduler.tensor(`values.${i}`, 'f32', [keyHeads * headSize, cacheSize]),
  }));

  /** @type {(name: string, x: Tensor) => Tensor} */
  const norm = (name, x) => ops.mul(ops.rmsNorm(x, config.rms_norm_eps), weight(name));
  /** @type {(name: string, x: Tensor) => Tensor} */
  const linear = (name, x) => ops.mulMat(weight(name), x);
  /** @param {Tensor} x */
  const split = (x) => {
    const [width = 0, rows = 0] = x.shape;
    return ops.reshape(x, [headSize, width / headSize, rows]);
  };
  /** @param {Tensor} x */
  const join = (x) => ops.reshape(x, [headSize * Number(x.shape[1]), Number(x.shape[2])]);

  /** @type {(layer: (typeof layers)[number], x: Tensor, batch: Batch) => Tensor} */
  const attend = ({ name, keyCache, valueCache }, x, { positions, cells, mask }) => {
    /** @param {string} part */
    const project = (part) => linear(`${name}.self_attn.${part}_proj`, x);
    /** @param {Tensor} y */
    const turn = (y) => ops.rope(split(y), positions, frequencies, { mode: 'neox' });
    // Reading what setRows returns, and not the cache itself, orders the read after the write.
    const keys = ops.setRows(keyCache, join(turn(project('k'))), cells);
    const values = ops.setRows(valueCache, project('v'), cells);
    // From here on the outer axis is the head.
    const queries = ops.permute(turn(project('q')), [0, 2, 1]);
    const scores = ops.mulMat(ops.permute(split(keys), [0, 2, 1]), queries);
    const shares = ops.softMax(ops.add(ops.scale(scores, headSize ** -0.5), mask));
    const mixed = ops.mulMat(ops.contiguous(ops.permute(split(values), [2, 0, 1])), shares);
    return linear(`${name}.self_attn.o_proj`, join(ops.contiguous(ops.permute(mixed, [0, 2, 1]))));
  };

  /**
   * The logits of the wanted tokens. Computing them also adds the whole batch to the caches.
   * @param {Batch} batch
   */
  const logitsOf = (batch) => {
    let x = ops.getRows(weight('model.embed_tokens'), batch.tokens);
    for (const layer of layers) {
      const { name } = layer;
      x = ops.add(x, attend(layer, norm(`${name}.input_layernorm`, x), batch));
      const y = norm(`${name}.post_attention_layernorm`, x);
      const gate = ops.silu(linear(`${name}.mlp.gate_proj`, y));
      x = ops.add(
        x,
        linear(`${name}.mlp.down_proj`, ops.mul(gate, linear(`${name}.mlp.up_proj`, y))),
      );
    }
    const head = weight(config.tie_word_embeddings ? 'model.embed_tokens' : 'lm_head');
    return ops.mulMat(head, norm('model.norm', ops.getRows(x, batch.wanted))).named('logits');
  };
  return { vocabulary: Number(config.vocab_size), logitsOf };
}
