// What the doctor makes of a model before its download has ended.
import { describe, expect, test } from 'vitest';
import { longestContextIn, needOf } from '../../src/doctor/model/need.js';
import { readWorkload } from '../../src/doctor/model/workload.js';
import { openModel } from '../../src/index.js';
import { encodeGguf } from '../../src/weights/gguf-writer.js';
import { gib } from '../support/machines.js';
import { modelWith } from '../support/models.js';
import { scratchFolder } from '../support/processes.js';
import { noise, safetensors, writeTree } from '../support/weights.js';

const file = scratchFolder();
const read = (model, settings) =>
  readWorkload(model, {
    context: 4096,
    cacheType: 'f16',
    parallel: 1,
    isMapped: true,
    ...settings,
  });
const whole = Buffer.from(modelWith());
const { bytes: weightBytes } = openModel(file('whole.gguf', whole));

test.each([
  ['80G', 80 * gib],
  ['80 gib', 80 * gib],
  ['42.5GB', 42.5e9],
  ['1.5T', 1536 * gib],
])('%s is a size, whose cache is marked as a guess', async (text, bytes) => {
  expect(await read(text)).toMatchObject({
    weightBytes: bytes,
    layout: undefined,
    notes: [expect.stringContaining('dense 70B')],
  });
});

describe('a GGUF file', () => {
  test('gives from its start what it gives whole', async () => {
    const fromWhole = await read(file('whole.gguf'));
    expect(fromWhole).toMatchObject({
      weightBytes,
      notes: [],
      layout: { layers: [{ perToken: 64 }, { perToken: 64 }] },
    });
    expect(await read(file('start.gguf.part', whole.subarray(0, 20_000)))).toEqual(fromWhole);
  });

  test('that ends inside its header says how much is needed', async () => {
    await expect(read(file('short.gguf', whole.subarray(0, 900)))).rejects.toThrow(
      /cut short: its header needs/,
    );
  });

  test.each(['token_embd.weight', 'blk.1.ffn_down.weight'])(
    'has its size though the type of %s is unknown',
    async (name) => {
      const forked = Buffer.from(whole);
      forked.writeUInt32LE(139, forked.indexOf(name) + name.length + 4 + 2 * 8);
      expect(() => openModel(file('forked.gguf', forked))).toThrow(
        /unknown type 139; ik_llama.cpp/,
      );
      expect((await read(file('forked.gguf'))).weightBytes).toBe(weightBytes);
    },
  );

  test('that is one of several splits gives an estimate, unless the size is given', async () => {
    const metadata = {
      'split.count': { type: 'u32', value: 3 },
      'split.tensors.count': { type: 'i32', value: 5 },
    };
    const path = file(
      'a-00001-of-00003.gguf',
      encodeGguf({ metadata, tensors: { a: { shape: [8], data: new Float32Array(8) } } }),
    );
    expect(await read(path, { context: undefined })).toMatchObject({
      weightBytes: 5 * 32,
      notes: [expect.stringContaining('Only 1 of the 3')],
    });
    expect(await read(path, { context: undefined, weightBytes: gib })).toMatchObject({
      weightBytes: gib,
      notes: [],
    });
  });
});

describe('a config.json', () => {
  // These are the sizes of Llama 3.1 70B, whose cache is known to take 320 KiB a token.
  const config = {
    model_type: 'llama',
    num_hidden_layers: 80,
    hidden_size: 8192,
    num_attention_heads: 64,
    num_key_value_heads: 8,
    max_position_embeddings: 131_072,
  };
  const saved = `\ufeff${JSON.stringify(config, null, 1).replaceAll('\n', '\r\n')}`;
  const index = JSON.stringify({
    metadata: { total_size: 140 * gib },
    weight_map: { a: 'model-00001-of-00030.safetensors' },
  });
  const shard = safetensors({ a: noise(4000) });

  test.each([
    ['alone, with the size given', {}, 'config.json', { weightBytes: gib }, gib],
    ['in a folder, with the size given', {}, '.', { weightBytes: gib }, gib],
    [
      'beside an index whose shards are missing',
      { 'model.safetensors.index.json': index },
      '.',
      {},
      140 * gib,
    ],
    [
      'beside a file that is cut short',
      { 'model.safetensors': shard.subarray(0, 200) },
      'model.safetensors',
      {},
      4000,
    ],
  ])('%s gives the cache', async (name, files, path, settings, bytes) => {
    const workload = await read(
      `${writeTree(file(name), { 'config.json': saved, ...files })}/${path}`,
      settings,
    );
    expect(workload).toMatchObject({ weightBytes: bytes, notes: [] });
    expect(needOf(workload).cacheBytes).toBe(4096 * 320 * 1024);
  });

  test.each([
    [saved, /does not tell the size of the weights; add it, as in --weights 80G/],
    ['{"a":', /config.json: it is not JSON/],
  ])('with no size is refused', async (text, message) => {
    await expect(
      read(`${writeTree(file('bare'), { 'config.json': text })}/config.json`),
    ).rejects.toThrow(message);
  });

  test('bounds the longest context, which fits where one step more does not', async () => {
    const workload = await read(file('config.json', saved), { weightBytes: 40 * gib, parallel: 2 });
    const longest = longestContextIn(48 * gib, workload);
    const totals = [longest, longest + 512].map(
      (context) => needOf({ ...workload, context }).totalBytes <= 48 * gib,
    );
    expect(totals).toEqual([true, false]);
    expect([39, 999].map((room) => longestContextIn(room * gib, workload))).toEqual([
      0,
      2 * 131_072,
    ]);
  });
});
