import { alignUp, product } from '../numbers.js';
import { show } from '../validate.js';
import { defaultAlignment, magic, tensorTypes, valueTypes } from './gguf-format.js';
import { HeaderCursor } from './header-cursor.js';
import { notOfFormat, startOf } from './impostors.js';
import type { SourceFile } from './source-file.js';
import type { Header, MetadataValue, Scalar, TensorEntry } from './tensor-info.js';

/** The limit holds for keys, for tensors, and for the values of all arrays together. */
const mostEntries = 2 ** 23;
/** The bytes that list a scalar with an empty name. */
const shortestEntry = 24;

const scalarReaders: Record<string, (cursor: HeaderCursor) => Scalar> = {
  u8: (cursor) => cursor.bytes(1).readUInt8(),
  i8: (cursor) => cursor.bytes(1).readInt8(),
  u16: (cursor) => cursor.bytes(2).readUInt16LE(),
  i16: (cursor) => cursor.bytes(2).readInt16LE(),
  u32: (cursor) => cursor.u32(),
  i32: (cursor) => cursor.bytes(4).readInt32LE(),
  u64: (cursor) => cursor.bytes(8).readBigUInt64LE(),
  i64: (cursor) => cursor.bytes(8).readBigInt64LE(),
  f32: (cursor) => cursor.bytes(4).readFloatLE(),
  f64: (cursor) => cursor.bytes(8).readDoubleLE(),
  bool: (cursor) => cursor.bytes(1).readUInt8() !== 0,
  string: (cursor) => cursor.string(),
};

function checkPreamble(cursor: HeaderCursor): void {
  const { file } = cursor;
  if (!startOf(file).toString().startsWith(magic)) throw notOfFormat(file, 'GGUF');
  cursor.bytes(magic.length);
  const version = cursor.u32();
  if (version > 0 && version % 2 ** 16 === 0) throw file.error('big-endian GGUF is not supported');
  if (version !== 2 && version !== 3) throw file.error(`GGUF version ${version} is not 2 or 3`);
}

function checkCount(cursor: HeaderCursor, what: string, count: number): void {
  if (count > mostEntries) throw cursor.file.error(`it claims over ${mostEntries} ${what}`);
}

function readMetadata(cursor: HeaderCursor, count: number): Map<string, MetadataValue> {
  const metadata = new Map<string, MetadataValue>();
  let arrayValues = 0;
  for (let i = 0; i < count; i++) {
    const key = cursor.string();
    if (key === '' || metadata.has(key))
      throw cursor.file.error(`key ${show(key)} is empty or repeated`);
    let id = cursor.u32();
    const isArray = valueTypes[id] === 'array';
    if (isArray) id = cursor.u32();
    const read = scalarReaders[valueTypes[id] ?? ''];
    if (!read)
      throw cursor.file.error(`key ${show(key)} has a nested array or unknown type (${id})`);
    const length = isArray ? cursor.u64() : 0;
    arrayValues += length;
    checkCount(cursor, 'values in arrays', arrayValues);
    cursor.expect(length); // Each value takes a byte at least.
    metadata.set(key, isArray ? Array.from({ length }, () => read(cursor)) : read(cursor));
  }
  return metadata;
}

/** `position` is still relative to the start of the data. */
function readTensorEntry(cursor: HeaderCursor): TensorEntry {
  const name = cursor.string();
  const problem = (cause: string): Error => cursor.file.error(`tensor ${show(name)} ${cause}`);
  const rank = cursor.u32();
  if (rank > 4) throw problem(`has ${rank} dimensions, and 4 is the most`);
  const shape = Array.from({ length: rank }, () => cursor.u64());
  if (!shape.every(Number.isSafeInteger))
    throw problem('has a dimension that is negative or past 2^53');
  const id = cursor.u32();
  const type = tensorTypes.find((known) => known[0] === id);
  if (!type) throw problem(`has the unknown type ${id}`);
  const [, dtype, blockLength, blockBytes] = type;
  if ((shape[0] ?? 1) % blockLength !== 0)
    throw problem(`has rows that are not whole ${dtype} blocks`);
  const bytes = (product(shape) / blockLength) * blockBytes;
  return { name, dtype, shape, position: cursor.u64(), bytes };
}

/** Reads a GGUF header, and checks that every tensor it lists is whole within the file. */
export function readGgufHeader(file: SourceFile): Header {
  const cursor = new HeaderCursor(file);
  checkPreamble(cursor);
  const [tensorCount, keyCount] = [cursor.u64(), cursor.u64()];
  checkCount(cursor, 'tensors', tensorCount);
  checkCount(cursor, 'keys', keyCount);
  const metadata = readMetadata(cursor, keyCount);
  const alignment = metadata.get('general.alignment') ?? defaultAlignment;
  if (typeof alignment !== 'number' || alignment < 1 || !Number.isInteger(Math.log2(alignment))) {
    throw file.error(`general.alignment is ${show(alignment)}, not a power of two`);
  }

  cursor.expect(tensorCount * shortestEntry);
  const entries = Array.from({ length: tensorCount }, () => readTensorEntry(cursor));
  const dataStart = alignUp(cursor.position, alignment);
  const tensors = new Map<string, TensorEntry>();
  let expected = 0;
  for (const entry of entries) {
    const problem = (cause: string): Error => file.error(`tensor ${show(entry.name)} ${cause}`);
    if (tensors.has(entry.name)) throw problem('is listed twice');
    if (entry.position !== expected)
      throw problem(`is at offset ${entry.position}, not ${expected}`);
    const position = dataStart + entry.position;
    // A writer need not pad for tensors that have no bytes.
    if (entry.bytes > 0 && position + entry.bytes > file.size) {
      throw problem(
        `is cut short: it ends at byte ${position + entry.bytes}, and the file at ${file.size}`,
      );
    }
    tensors.set(entry.name, { ...entry, position });
    expected = alignUp(expected + entry.bytes, alignment);
  }
  return { metadata, tensors };
}
