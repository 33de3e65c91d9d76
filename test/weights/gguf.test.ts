import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FileError } from '../../src/index.js';
import { readGgufHeader } from '../../src/weights/gguf-reader.js';
import { encodeGguf } from '../../src/weights/gguf-writer.js';
import { SourceFile } from '../../src/weights/source-file.js';
import { scratchFolder } from '../support/processes.js';
import { checkProperty } from '../support/property.js';

const file = scratchFolder();
const sample = encodeGguf({
  metadata: { words: { type: 'string', value: ['é', ''] }, count: { type: 'i32', value: -2 } },
  tensors: {
    first: { shape: [3], data: Uint16Array.of(1, 2, 3) },
    other: { shape: [4, 2], data: new Float32Array(8).fill(1.5) },
  },
});

function headerOf(bytes) {
  const source = new SourceFile(file('model.gguf', bytes));
  try {
    return readGgufHeader(source);
  } finally {
    source.close();
  }
}

function patched(offset, bytes) {
  const copy = Buffer.from(sample);
  copy.set(bytes, offset);
  return copy;
}

const after = (text) => sample.indexOf(text) + text.length;

test('a written file reads back', () => {
  const { metadata, tensors } = headerOf(sample);
  expect(Object.fromEntries(metadata)).toEqual({ words: ['é', ''], count: -2 });
  expect(tensors.get('first')).toMatchObject({ dtype: 'F16', shape: [3], bytes: 6 });
  expect(tensors.get('other')).toMatchObject({ dtype: 'F32', shape: [4, 2], bytes: 32 });
  expect(sample.readFloatLE(tensors.get('other').position)).toBe(1.5);
});

test('a tensor may have more than four axes, and the newest type', () => {
  const shape = [2, 1, 3, 2, 2];
  const bytes = Buffer.from(
    encodeGguf({ metadata: {}, tensors: { video: { shape, data: new Float32Array(24) } } }),
  );
  expect(headerOf(bytes).tensors.get('video')).toMatchObject({ shape, bytes: 96 });
  expect(headerOf(patched(after('first') + 12, [43])).tensors.get('first')).toMatchObject({
    dtype: 'F8_E4M3',
    bytes: 3,
  });
});

test.each([
  [/it is empty/, ''],
  [/Git LFS pointer/, 'version https://git-lfs.github.com/spec/v1\n'],
  [/saved web page/, '<!DOCTYPE html>'],
  [/not GGUF: it starts with 'ggjt/, 'ggjt and more'],
  [/version 1 is not 2 or 3/, patched(4, [1])],
  [/big-endian/, patched(4, [0, 0, 0, 3])],
  [/claims over \d+ tensors/, patched(14, [1])],
  [/claims over \d+ values in arrays/, patched(after('words') + 13, [1])],
  [/nested array/, patched(after('words') + 4, [9])],
  [/'words' is empty or repeated/, patched(sample.indexOf('count'), Buffer.from('words'))],
  [/'first' is listed twice/, patched(sample.indexOf('other'), Buffer.from('first'))],
  [/'first' has 65 dimensions/, patched(after('first'), [65])],
  [/'first' has the unknown type 99; ik_llama.cpp/, patched(after('first') + 12, [99])],
  [/type 31; ggml has retired/, patched(after('first') + 12, [31])],
  [/type 44; a fork of llama.cpp or a newer ggml/, patched(after('first') + 12, [44])],
  [/Q2_0 blocks; a fork may have written the file/, patched(after('first') + 12, [42])],
  [/not whole Q4_0 blocks/, patched(after('first') + 12, [2])],
  [/'other' is at offset 0, not 32/, patched(after('other') + 24, [0])],
  [/'other' is cut short/, sample.subarray(0, -1)],
])('a file is refused with %s', (cause, bytes) => {
  expect(() => headerOf(bytes)).toThrow(FileError);
  expect(() => headerOf(bytes)).toThrow(new RegExp(`model.gguf: .*${cause.source}`));
});

test('a file cut anywhere is refused', () => {
  for (let length = 0; length < sample.length; length++) {
    expect(() => headerOf(sample.subarray(0, length))).toThrow(FileError);
  }
});

test('a damaged file is refused, or lists only bytes that it has', () => {
  const damage = [fc.nat(sample.length - 8), fc.uint8Array({ minLength: 1, maxLength: 8 })];
  checkProperty(
    500,
    fc.property(...damage, (offset, bytes) => {
      let tensors = new Map();
      try {
        ({ tensors } = headerOf(patched(offset, bytes)));
      } catch (error) {
        return error instanceof FileError;
      }
      return [...tensors.values()].every(
        ({ position, bytes: size }) => size === 0 || position + size <= sample.length,
      );
    }),
  );
});
