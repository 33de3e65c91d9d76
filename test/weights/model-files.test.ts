// Opening models: safetensors, shards and folders. gguf.test.ts has GGUF's own header.
import { symlinkSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { FileError, openModel } from '../../src/index.js';
import { encodeGguf } from '../../src/weights/gguf-writer.js';
import { countOpenFiles, scratchFolder } from '../support/processes.js';
import { checkProperty } from '../support/property.js';
import { noise, rawSafetensors, safetensors, writeTree } from '../support/weights.js';

const file = scratchFolder();
let folders = 0;
const folderOf = (files) => writeTree(file(`folder${folders++}`), files);

function opened(path) {
  const model = openModel(path);
  model.close();
  return model;
}

const namesIn = (path) => opened(path).tensors.map(({ name }) => name);

function expectRefused(path, cause) {
  const before = countOpenFiles();
  expect(() => openModel(path)).toThrow(FileError);
  expect(() => openModel(path)).toThrow(cause);
  expect(countOpenFiles()).toBeLessThanOrEqual(before);
}

describe('a safetensors file', () => {
  const one = (fields, size = 4) =>
    rawSafetensors(
      { a: { dtype: 'F32', shape: [1], data_offsets: [0, 4], ...fields } },
      noise(size),
    );
  const bytesAt = (...spans) =>
    Object.fromEntries(
      spans.map(([begin, end], i) => [
        'ab'[i],
        { dtype: 'U8', shape: [end - begin], data_offsets: [begin, end] },
      ]),
    );
  const sample = safetensors({
    b: ['F16', [2, 3], noise(12)],
    größe: ['I64', [], noise(8)],
    a: noise(0),
  });

  test('may have scalars, empty tensors, any name, and fields that are unknown', () => {
    expect(opened(file('m', sample)).tensors).toEqual([
      { name: 'b', dtype: 'F16', shape: [2, 3], bytes: 12 },
      { name: 'größe', dtype: 'I64', shape: [], bytes: 8 },
      { name: 'a', dtype: 'U8', shape: [0], bytes: 0 },
    ]);
    const header =
      ' {"__metadata__":null,"__proto__":{"dtype":"F4","shape":[2],"data_offsets":[0,1],"x":[-1.5]}}  ';
    expect(namesIn(file('m', rawSafetensors(header, [7])))).toEqual(['__proto__']);
    expect(opened(file('m', rawSafetensors({ __metadata__: { a: 'b' } }))).metadata).toEqual(
      new Map([['a', 'b']]),
    );
  });

  test.each([60, 123])('may have a header of %i bytes, whose length looks like text', (length) => {
    expect(namesIn(file('m', rawSafetensors('{}'.padEnd(length))))).toEqual([]);
  });

  test.each([
    [/it is empty/, ''],
    [/Git LFS pointer/, 'version https://git-lfs.github.com/spec/v1\noid sha256:0\n'],
    [/saved web page/, '\n<!doctype html><title>404</title>'],
    [/server's error message/, '{"error":"Invalid credentials"}'],
    [/server's error message/, 'Entry not found'],
    [/zip archive/, 'PK\u0003\u0004\0\0\b\b\0\0'],
    [/cut short: its header needs 1008 bytes/, rawSafetensors('{}'.padEnd(1000)).subarray(0, 20)],
    [/header claims 4294967298 bytes/, Buffer.from([2, 0, 0, 0, 1, 0, 0, 0, 123, 125])],
    [/header is not JSON/, rawSafetensors('{}\0\0')],
    [/header is not JSON/, rawSafetensors('{"__metadata__":{},}')],
    [/header is not UTF-8/, Buffer.from([2, 0, 0, 0, 0, 0, 0, 0, 123, 255])],
    [/nested over 64 levels/, rawSafetensors(`{"a":${'['.repeat(100_000)}`)],
    [/the key 'a' twice/, rawSafetensors('{"a":1,"a":1}')],
    [/__metadata__ must map strings/, rawSafetensors({ __metadata__: { a: 1 } })],
    [/'a' has the unknown dtype 'f32'/, one({ dtype: 'f32' })],
    [/'a' has no shape of whole numbers/, one({ shape: [-1] })],
    [
      /'a' has no shape of whole numbers/,
      rawSafetensors('{"a":{"dtype":"U8","shape":[1.0],"data_offsets":[0,1]}}', [0]),
    ],
    [/'a' has no data_offsets/, one({ data_offsets: [0, 2 ** 53] })],
    [/'a' has a shape that overflows/, one({ shape: [2 ** 40, 2 ** 40] })],
    [/'a' is not a whole number of bytes/, one({ dtype: 'F4' })],
    [/'a' is 8 bytes by its shape, and 4 by its offsets/, one({ shape: [2] })],
    [/'a' is cut short/, one({ shape: [2 ** 40], data_offsets: [0, 2 ** 42] })],
    [/1 bytes after its last tensor/, one({}, 5)],
    [/'a' and 'b' overlap/, rawSafetensors(bytesAt([0, 4], [2, 6]), noise(6))],
    [/a hole of 2 bytes before tensor 'b'/, rawSafetensors(bytesAt([0, 2], [4, 6]), noise(6))],
  ])('is refused with %s', (cause, content) => {
    expectRefused(file('m.safetensors', content), new RegExp(`m.safetensors: .*${cause.source}`));
  });

  test('is refused if it is cut anywhere', () => {
    for (let length = 0; length < sample.length; length++) {
      expect(() => openModel(file('m', sample.subarray(0, length)))).toThrow(FileError);
    }
  });

  test('that is damaged is refused, or its tensors still cover its data exactly', () => {
    const letter = fc.oneof(fc.nat(255), fc.constantFrom(...Buffer.from('0123456789,[]{}"-.e')));
    const edits = fc.array(fc.tuple(fc.nat(sample.length - 1), letter), {
      minLength: 1,
      maxLength: 3,
    });
    const seen = { refused: 0, opened: 0 };
    checkProperty(
      1000,
      fc.property(edits, (changes) => {
        const bytes = Buffer.from(sample);
        for (const [offset, value] of changes) bytes[offset] = value;
        try {
          const model = opened(file('m', bytes));
          seen.opened += 1;
          return 8 + Number(bytes.readBigUInt64LE()) + model.bytes === bytes.length;
        } catch (error) {
          seen.refused += 1;
          return error instanceof FileError;
        }
      }),
    );
    expect(Math.min(seen.refused, seen.opened)).toBeGreaterThan(20);
  });
});

describe('shards', () => {
  const [first, second] = [1, 2].map((i) => `m-0000${i}-of-00002.safetensors`);
  const shards = { [first]: safetensors({ a: noise(3) }), [second]: safetensors({ b: noise(5) }) };
  const indexName = 'model.safetensors.index.json';
  const indexOf = (weight_map) =>
    JSON.stringify({ metadata: { total_size: 1.5 }, weight_map }, undefined, 2);
  const index = indexOf({ b: second, a: first });

  test.each([
    ['an index', { [indexName]: index, 'consolidated.safetensors': 'ignored' }],
    [
      'an index with a byte-order mark and CRLF',
      { [indexName]: `\ufeff\r\n${index.replaceAll('\n', '\r\n')}` },
    ],
    ['an index in capitals', { [indexName.toUpperCase()]: index }],
    ['no index', { [`._${first}`]: 'macOS', 'config.json': '{}' }],
  ])('a folder with %s is one model', (_, files) => {
    expect(namesIn(folderOf({ ...shards, ...files }))).toEqual(['a', 'b']);
  });

  test('an index decides between two shards with one name, and what it does not list is counted', () => {
    const overlay = safetensors({ a: Buffer.alloc(7), extra: Buffer.alloc(1) });
    const base = safetensors({ a: Buffer.alloc(3), b: Buffer.alloc(2) });
    const model = openModel(
      folderOf({ [indexName]: indexOf({ a: 'overlay', b: 'base' }), overlay, base }),
    );
    expect(Object.fromEntries(model.tensors.map(({ name, bytes }) => [name, bytes]))).toEqual({
      a: 7,
      b: 2,
      extra: 1,
    });
    expect(model.notes).toEqual([
      expect.stringContaining('it does not list 1 tensor of its shards'),
    ]);
  });

  test('a stale index gives way to the whole set beside it, unless it was named', () => {
    const folder = folderOf({
      ...shards,
      [indexName]: indexOf({ a: 'model-00001-of-00013.safetensors' }),
    });
    expect(openModel(folder)).toMatchObject({
      tensors: [{ name: 'a' }, { name: 'b' }],
      notes: [expect.stringMatching(/it is stale: .* loaded instead/)],
    });
    expect(() => openModel(`${folder}/${indexName}`)).toThrow(/it is stale: .*name the folder/);
  });

  test('a shard that is named is said to be one of several', () => {
    const folder = folderOf(shards);
    expect(openModel(`${folder}/${first}`).notes).toEqual([
      expect.stringContaining('is one of 2 shards'),
    ]);
    expect(openModel(folder).notes).toEqual([]);
  });

  test('an index may be named itself, and may lead through a subfolder or a link', () => {
    const folder = folderOf({
      [indexName]: indexOf({ a: 'sub/a..b', b: 'link' }),
      'sub/a..b': shards[first],
    });
    symlinkSync(file('blob', shards[second]), `${folder}/link`);
    expect(namesIn(`${folder}/${indexName}`).sort()).toEqual(['a', 'b']);
  });

  test.each([
    [
      /index.json: its shard .*00002.safetensors is missing/,
      { [indexName]: index, [second]: undefined },
    ],
    [/its shard .*00001-of-00002.safetensors is missing/, { [first]: undefined }],
    [
      /00002.safetensors: it is a Git LFS pointer/,
      { [indexName]: index, [second]: 'version https://git-lfs' },
    ],
    [/index.json: it is a saved web page/, { [indexName]: '<html>' }],
    [/index.json: it is not JSON/, { [indexName]: index.slice(0, -1) }],
    [/it has no weight_map/, { [indexName]: '{"error":"gated"}' }],
    [/tensor 'b' is not in its shard/, { [indexName]: indexOf({ a: first, b: first }) }],
    [/tensor 'a' is also in/, { [second]: shards[first] }],
    [/which is no file name/, { [indexName]: indexOf({ a: 7 }) }],
    ...['../blob', 'sub/../../blob', '/blob', '..\\blob', 'C:\\blob'].map((path) => [
      /outside its folder/,
      { [indexName]: indexOf({ a: path }) },
    ]),
    [/several models, .*adapter.*name one/, { 'adapter.safetensors': shards[first] }],
    [/it has no safetensors index/, { [first]: undefined, [second]: undefined }],
  ])('they are refused with %s', (cause, files) =>
    expectRefused(folderOf({ ...shards, ...files }), cause),
  );
});

describe('a split GGUF', () => {
  const part = (no, tensors, { count = 2, total = 1 } = {}) =>
    encodeGguf({
      metadata: Object.fromEntries(
        Object.entries({ no, count, 'tensors.count': total }).map(([key, value]) => [
          `split.${key}`,
          { type: 'i32', value },
        ]),
      ),
      tensors: Object.fromEntries(
        tensors.map((name) => [name, { shape: [1], data: Float32Array.of(1) }]),
      ),
    });
  const [first, second] = [1, 2].map((i) => `m-0000${i}-of-00002.gguf`);
  const parts = { [first]: part(0, []), [second]: part(1, ['a']) };

  test.each(['.', first, second])('opens whole from %s', (name) => {
    const { tensors, metadata } = opened(`${folderOf(parts)}/${name}`);
    expect([tensors.length, metadata.get('split.no')]).toEqual([1, 0]);
  });

  test.each([
    [/its shard .*00002.gguf is missing/, { [second]: undefined }],
    [/its split.no is 0, and the files make it 1/, { [second]: part(0, ['a']) }],
    [/its split.tensors.count is 1, and the files make it 2/, { [second]: part(1, ['a', 'b']) }],
    [
      /one of 2 split files, so its name must end as/,
      { [first]: undefined, [second]: undefined, 'm.gguf': parts[first] },
    ],
  ])('is refused with %s', (cause, files) =>
    expectRefused(folderOf({ ...parts, ...files }), cause),
  );
});
