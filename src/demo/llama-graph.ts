import { ops, type Tensor } from '../index.js';
import type { LlamaConfig } from './llama-config.js';
import type { Layer, Linear, LlamaWeights } from './llama-weights.js';

/** One chunk of a prompt. */
export interface Chunk {
  tokens: Tensor;
  /** A token's position is also its row in the caches. */
  positions: Tensor;
  /** `[context, tokens]`: 0 where a token may look, and minus infinity elsewhere. */
  mask: Tensor;
}

/** One layer's keys and values, a row for each position. */
export interface Cache {
  keys: Tensor;
  values: Tensor;
}

function apply({ weight, bias }: Linear, x: Tensor): Tensor<'f32'> {
  const product = ops.mulMat(weight, x);
  return bias ? ops.add(product, bias) : product;
}

/** `[heads * size, rows]` as `[size, heads, rows]`. */
function splitHeads(x: Tensor, size: number): Tensor {
  const [width = 0, rows = 0] = x.shape;
  return ops.reshape(x, [size, width / size, rows]);
}

function joinHeads(x: Tensor): Tensor {
  const [size = 0, heads = 0, rows = 0] = x.shape;
  return ops.reshape(x, [size * heads, rows]);
}

/** The logits, `[vocabulary, tokens]`, of a chunk that also adds itself to the caches. */
export function llamaLogits(
  config: LlamaConfig,
  weights: LlamaWeights,
  caches: readonly Cache[],
  { tokens, positions, mask }: Chunk,
): Tensor<'f32'> {
  const norm = (x: Tensor, gain: Tensor): Tensor =>
    ops.mul(ops.rmsNorm(x, config.normEpsilon), gain);
  const turn = (x: Tensor): Tensor =>
    ops.rope(splitHeads(x, config.keySize), positions, weights.ropeFrequencies);

  const attend = (x: Tensor, layer: Layer, cache: Cache): Tensor => {
    const allKeys = ops.setRows(cache.keys, joinHeads(turn(apply(layer.key, x))), positions);
    const allValues = ops.setRows(cache.values, apply(layer.value, x), positions);
    // From here on the outer axis is the head.
    const queries = ops.permute(turn(apply(layer.query, x)), [0, 2, 1]);
    const keys = ops.permute(splitHeads(allKeys, config.keySize), [0, 2, 1]);
    const values = ops.contiguous(ops.permute(splitHeads(allValues, config.valueSize), [2, 0, 1]));
    const scores = ops.add(ops.scale(ops.mulMat(keys, queries), config.attentionScale), mask);
    const mixed = ops.mulMat(values, ops.softMax(scores));
    return apply(layer.attentionOutput, joinHeads(ops.contiguous(ops.permute(mixed, [0, 2, 1]))));
  };
  const feedForward = (x: Tensor, { gate, up, down }: Layer): Tensor =>
    apply(down, ops.mul(ops.silu(apply(gate, x)), apply(up, x)));

  let x: Tensor = ops.getRows(weights.embeddings, tokens);
  for (const [i, layer] of weights.layers.entries()) {
    x = ops.add(x, attend(norm(x, layer.attentionNorm), layer, caches[i] as Cache));
    x = ops.add(x, feedForward(norm(x, layer.feedForwardNorm), layer));
  }
  return apply(weights.output, norm(x, weights.outputNorm)).named('logits');
}
