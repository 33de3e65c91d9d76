import { alignUp } from '../numbers.js';
import { defaultAlignment, magic, tensorTypes, valueTypes } from './gguf-format.js';

export interface GgufValue {
  type: 'u32' | 'i32' | 'f32' | 'bool' | 'string';
  value: number | boolean | string | readonly number[] | readonly string[];
}

export interface GgufTensor {
  shape: readonly number[];
  /** A Uint16Array holds F16 bit patterns. */
  data: Float32Array | Uint16Array;
}

export interface GgufContent {
  metadata: Record<string, GgufValue>;
  tensors: Record<string, GgufTensor>;
}

function bytesOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Buffer {
  return Buffer.from(buffer, byteOffset, byteLength);
}

const u32 = (value: number): Buffer => bytesOf(Uint32Array.of(value));
const u64 = (value: number): Buffer => bytesOf(BigUint64Array.of(BigInt(value)));
const text = (value: string): Buffer =>
  Buffer.concat([u64(Buffer.byteLength(value)), Buffer.from(value)]);

function encodeScalar(type: GgufValue['type'], value: unknown): Buffer {
  if (type === 'string') return text(String(value));
  const Elements = { u32: Uint32Array, i32: Int32Array, f32: Float32Array, bool: Uint8Array }[type];
  return bytesOf(new Elements([Number(value)]));
}

function encodeValue({ type, value }: GgufValue): Buffer[] {
  const id = u32(valueTypes.indexOf(type));
  if (!Array.isArray(value)) return [id, encodeScalar(type, value)];
  const elements = value.map((element) => encodeScalar(type, element));
  return [u32(valueTypes.indexOf('array')), id, u64(value.length), ...elements];
}

function padded(bytes: Buffer): Buffer {
  return Buffer.concat([bytes], alignUp(bytes.length, defaultAlignment));
}

/** A whole GGUF file, version 3, in memory. */
export function encodeGguf(content: GgufContent): Buffer {
  const metadata = Object.entries(content.metadata);
  const tensors = Object.entries(content.tensors);
  const header = [[Buffer.from(magic), u32(3), u64(tensors.length), u64(metadata.length)]];
  for (const [key, value] of metadata) header.push([text(key), ...encodeValue(value)]);

  let offset = 0;
  for (const [name, { shape, data }] of tensors) {
    const typeName = data instanceof Float32Array ? 'F32' : 'F16';
    const id = tensorTypes.find(([, name]) => name === typeName)?.[0] as number;
    header.push([text(name), u32(shape.length), ...shape.map(u64), u32(id), u64(offset)]);
    offset = alignUp(offset + data.byteLength, defaultAlignment);
  }
  const data = tensors.map(([, tensor]) => padded(bytesOf(tensor.data)));
  return Buffer.concat([padded(Buffer.concat(header.flat())), ...data]);
}
