// The demo's model against llama.cpp's, logit by logit.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { readLlamaConfig } from '../../src/demo/llama-config.js';
import { loadLlamaWeights } from '../../src/demo/llama-weights.js';
import { ModelFile } from '../../src/demo/model-file.js';
import { Prefill } from '../../src/demo/prefill.js';
import { sampleText } from '../../src/demo/sample-text.js';
import { seededModel } from '../../src/demo/seeded-model.js';
import { tokenize } from '../../src/demo/tokenizer.js';
import { Scheduler } from '../../src/index.js';
import { checkedDevice } from '../support/devices.js';
import { halfMatrices, modelWith } from '../support/models.js';
import { execute } from '../support/processes.js';
import { compileAgainstEngine, file, prefix, underHostfence } from './engine.js';

const program = compileAgainstEngine('logits', 'logits');
const chunk = 128;

async function demoLogits(path) {
  const model = new ModelFile(path);
  const config = readLlamaConfig(model);
  const tokens = tokenize(model, config.vocabulary, sampleText);
  const scheduler = new Scheduler(checkedDevice());
  const weights = await loadLlamaWeights(scheduler, model, config);
  model.close();
  const downloads = await new Prefill(scheduler, config, weights, tokens.length, chunk).submit(
    tokens,
  );
  const chunks = await Promise.all(downloads.map((download) => download.read()));
  return { tokens, logits: chunks.flatMap((logits) => Array.from(logits)) };
}

function llamaLogits(path, tokens, start = ([first, ...rest]) => execute(first, rest)) {
  const { status } = start([program, path, file('tokens', tokens), file('output'), String(chunk)]);
  expect(status).toBe(0);
  return new Float32Array(new Uint8Array(readFileSync(file('output'))).buffer);
}

function largestDifference(a, b) {
  expect(a.length).toBe(b.length);
  return a.reduce((largest, value, i) => Math.max(largest, Math.abs(value - b[i])), 0);
}

const { tensors: seeded } = seededModel();
const vector = (length, at) => ({
  shape: [length],
  data: Float32Array.from({ length }, (_, i) => at(i)),
});
const scaling = (type) => ({
  'llama.rope.scaling.type': { type: 'string', value: type },
  'llama.rope.scaling.factor': { type: 'f32', value: 4 },
  'llama.rope.scaling.original_context_length': { type: 'u32', value: 512 },
});
const biases = Object.entries({
  attn_q: 64,
  attn_k: 32,
  attn_v: 32,
  attn_output: 64,
  ffn_gate: 128,
  ffn_up: 128,
  ffn_down: 64,
}).map(([name, length]) => [`blk.1.${name}.bias`, vector(length, (i) => Math.sin(i) / 2)]);
const narrowHeads = [0, 1].flatMap((layer) =>
  Object.entries({ q: [64, 32], k: [64, 16], v: [64, 16], output: [32, 64] }).map(
    ([part, shape]) => {
      const name = `blk.${layer}.attn_${part}.weight`;
      return [name, { shape, data: seeded[name].data.slice(0, shape[0] * shape[1]) }];
    },
  ),
);
const headSize = { type: 'u32', value: 8 };

test.each([
  ['the seeded model', {}],
  ['F16 weights', { tensors: await halfMatrices() }],
  ['tied embeddings', { tensors: { 'output.weight': undefined } }],
  ['biases', { tensors: Object.fromEntries(biases) }],
  [
    'rope factors',
    {
      tensors: { 'rope_freqs.weight': vector(8, (i) => 1 + i) },
      metadata: { 'llama.rope.freq_base': { type: 'f32', value: 5e5 } },
    },
  ],
  ['linear rope scaling', { metadata: scaling('linear') }],
  ['YaRN', { metadata: scaling('yarn') }],
  [
    'heads that do not fill the width',
    {
      tensors: Object.fromEntries(narrowHeads),
      metadata: {
        'llama.attention.key_length': headSize,
        'llama.attention.value_length': headSize,
      },
    },
  ],
])("with %s, every logit is within 0.001 of llama.cpp's", async (_, changes) => {
  const path = file('model.gguf', modelWith(changes));
  const { tokens, logits } = await demoLogits(path);
  expect(largestDifference(logits, llamaLogits(path, tokens))).toBeLessThan(0.001);
});

test('llama.cpp tokenizes the sample text as the demo does', async () => {
  const path = file('model.gguf', modelWith());
  const args = ['-m', path, '-f', file('text', sampleText), '--ids', '--log-disable'];
  const { stdout } = execute(`${prefix}/bin/llama-tokenize`, args);
  expect(JSON.parse(stdout)).toEqual([...(await demoLogits(path)).tokens]);
});

test("inside llama.cpp, ring's logits equal sync's bit for bit, and direct's are far off", async () => {
  const path = file('model.gguf', modelWith());
  const { tokens } = await demoLogits(path);
  const under = (inputs, env) =>
    llamaLogits(path, tokens, (command) => underHostfence(['--inputs', inputs], command, env));
  const reference = under('sync');
  expect(largestDifference(under('ring'), reference)).toBe(0);
  expect(largestDifference(under('direct', { SANITIZE: '0' }), reference)).toBeGreaterThan(1);
});
