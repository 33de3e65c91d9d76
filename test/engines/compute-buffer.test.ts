// The demo's llama graph, against the same model written for llama.cpp's own ggml.
import { expect, test } from 'vitest';
import { llamaLogits } from '../../src/demo/llama-graph.js';
import { Graph, Scheduler } from '../../src/index.js';
import { uncheckedDevice } from '../support/devices.js';
import { execute } from '../support/processes.js';
import { compileAgainstEngine } from './engine.js';

const program = compileAgainstEngine('compute_buffer', 'compute_buffer');

function plannedBytes([vocabulary, width, feedForward, heads, kvHeads, layers, context, tokens]) {
  // Nothing is written, so none of this memory is ever backed.
  const scheduler = new Scheduler(uncheckedDevice({ memory: 2 ** 40 }));
  const tensor = (...shape) => scheduler.tensor('weight', 'f16', shape);
  const linear = (from, to) => ({ weight: tensor(from, to) });
  const size = width / heads;
  const layer = {
    attentionNorm: tensor(width),
    query: linear(width, width),
    key: linear(width, size * kvHeads),
    value: linear(width, size * kvHeads),
    attentionOutput: linear(width, width),
    feedForwardNorm: tensor(width),
    gate: linear(width, feedForward),
    up: linear(width, feedForward),
    down: linear(feedForward, width),
  };
  const output = linear(width, vocabulary);
  const weights = {
    embeddings: output.weight,
    ropeFrequencies: tensor(size / 2),
    layers: Array(layers).fill(layer),
    outputNorm: tensor(width),
    output,
  };
  const cache = { keys: tensor(size * kvHeads, context), values: tensor(size * kvHeads, context) };
  const config = { keySize: size, valueSize: size, normEpsilon: 1e-5, attentionScale: 1 };
  const logits = llamaLogits(config, weights, Array(layers).fill(cache), {
    tokens: scheduler.input('tokens', 'i32', [tokens]),
    positions: scheduler.input('positions', 'i32', [tokens]),
    mask: scheduler.input('mask', 'f32', [context, tokens]),
  });
  const { memory } = scheduler.plan(new Graph([logits]));
  return memory.reduce((total, { bytes }) => total + bytes, 0);
}

test.each([
  ['a tiny model', [260, 64, 128, 4, 2, 2, 1024, 128]],
  ['8B, where the logits are largest', [128_256, 4096, 14_336, 32, 8, 32, 2048, 512]],
  ['8B, where the scores are largest', [128_256, 4096, 14_336, 32, 8, 32, 8192, 512]],
  ['7B, where the feed-forward layer is largest', [8000, 4096, 11_008, 32, 32, 32, 512, 512]],
  ['8B, decoding one token', [128_256, 4096, 14_336, 32, 8, 32, 4096, 1]],
])("for %s, compute memory is within a tenth of ggml's", (_, shape) => {
  const { status, stdout } = execute(program, shape.map(String));
  expect(status).toBe(0);
  const [withoutInputs, withInputs] = stdout.split(' ').map(Number);
  const ours = plannedBytes(shape);
  const [context, tokens] = shape.slice(-2);
  const inputs = 4 * tokens * (2 + context);
  expect(Math.abs(ours / withoutInputs - 1)).toBeLessThan(0.1);
  expect(Math.abs((ours + inputs) / withInputs - 1)).toBeLessThan(0.1);
});
