import { createHash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';

export const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

/** Bytes with no short period, so that a misplaced piece shows. */
export const noise = (size, seed = 0) =>
  createHash('shake128', { outputLength: size }).update(String(seed)).digest();

/** A safetensors file from its header, as text or as a value, and its data. */
export function rawSafetensors(header, data = []) {
  const text = Buffer.from(typeof header === 'string' ? header : JSON.stringify(header));
  const length = Buffer.from(BigUint64Array.of(BigInt(text.length)).buffer);
  return Buffer.concat([length, text, Buffer.from(data)]);
}

/** From `{ name: bytes }`, as U8, or from `{ name: [dtype, shape, bytes] }`. Nothing is aligned. */
export function safetensors(tensors) {
  let end = 0;
  const parts = [];
  const header = Object.entries(tensors).map(([name, given]) => {
    const [dtype, shape, bytes] = Array.isArray(given) ? given : ['U8', [given.length], given];
    parts.push(Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength));
    end += bytes.byteLength;
    return [name, { dtype, shape, data_offsets: [end - bytes.byteLength, end] }];
  });
  return rawSafetensors(Object.fromEntries(header), Buffer.concat(parts));
}

/** Writes `{ path: content }` under `folder`. */
export function writeTree(folder, files) {
  mkdirSync(folder, { recursive: true });
  for (const [name, content] of Object.entries(files)) {
    if (content === undefined) continue;
    mkdirSync(dirname(`${folder}/${name}`), { recursive: true });
    writeFileSync(`${folder}/${name}`, typeof content === 'number' ? `${content}\n` : content);
  }
  return folder;
}

export const sumsOf = (tensors) =>
  new Map(Object.entries(tensors).map(([name, bytes]) => [name, sha256(bytes)]));
