import { alignUp, product } from '../numbers.js';
import { show } from '../validate.js';
import {
  defaultAlignment,
  firstContestedType,
  magic,
  originOfUnknownType,
  tensorTypes,
  valueTypes,
} from './gguf-format.js';
import { HeaderCursor } from './header-cursor.js';
import { notOfFormat, startOf } from './impostors.js';
import type { SourceFile } from './source-file.js';
import type { Header, MetadataValue, Scalar, TensorEntry } from './tensor-info.js';

/** The limit holds for keys, for tensors, and for the values of all arrays together. */
const mostEntries = 2 ** 23;
/** ggml has four axes, and other users of the format have five or six. */
const mostAxes = 64;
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

/** A tensor as the header lists it. */
export interface ListedTensor {
  name: string;
  shape: number[];
  typeId: number;
  /** It is counted from the start of the data. */
  offset: number;
}

function readListedTensor(cursor: HeaderCursor): ListedTensor {
  const name = cursor.string();
  const problem = (cause: string): Error => cursor.file.error(`tensor ${show(name)} ${cause}`);
  const rank = cursor.u32();
  if (rank > mostAxes) throw problem(`has ${rank} dimensions, and ${mostAxes} is the most`);
  const shape = Array.from({ length: rank }, () => cursor.u64());
  if (!shape.every(Number.isSafeInteger))
    throw problem('has a dimension that is negative or past 2^53');
  return { name, shape, typeId: cursor.u32(), offset: cursor.u64() };
}

/** Reads a GGUF header, and trusts what it says of the tensors. The file may end right after it. */
export function readGgufListing(file: SourceFile): {
  metadata: Map<string, MetadataValue>;
  listed: ListedTensor[];
  alignment: number;
  dataStart: number;
} {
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
  const listed = Array.from({ length: tensorCount }, () => readListedTensor(cursor));
  return { metadata, listed, alignment, dataStart: alignUp(cursor.position, alignment) };
}

/** Gives nothing for a type that is not known. */
export function sizedTensor({
  shape,
  typeId,
}: ListedTensor): { dtype: string; bytes: number; isWhole: boolean } | undefined {
  const [, dtype, blockLength = 1, blockBytes = 0] =
    tensorTypes.find(([id]) => id === typeId) ?? [];
  if (!dtype) return undefined;
  return {
    dtype,
    bytes: (product(shape) / blockLength) * blockBytes,
    isWhole: (shape[0] ?? 1) % blockLength === 0,
  };
}

/** Reads a GGUF header, and checks that every tensor it lists is whole within the file. */
export function readGgufHeader(file: SourceFile): Header {
  const { metadata, listed, alignment, dataStart } = readGgufListing(file);
  const tensors = new Map<string, TensorEntry>();
  let expected = 0;
  for (const [index, tensor] of listed.entries()) {
    const { name, shape, typeId, offset } = tensor;
    // A wrong size shows in the tensor itself, or in the offset of the next.
    const problem = (cause: string, sizedBy = tensor): Error => {
      const isContested = sizedBy.typeId >= firstContestedType && sizedTensor(sizedBy);
      const hint = isContested
        ? `; a fork may have written the file, with another meaning of type ${sizedBy.typeId}`
        : '';
      return file.error(`tensor ${show(name)} ${cause}${hint}`);
    };
    const sized = sizedTensor(tensor);
    if (!sized) throw problem(`has the unknown type ${typeId}; ${originOfUnknownType(typeId)}`);
    const { dtype, bytes, isWhole } = sized;
    if (!isWhole) throw problem(`has rows that are not whole ${dtype} blocks`);
    if (tensors.has(name)) throw file.error(`tensor ${show(name)} is listed twice`);
    if (offset !== expected)
      throw problem(`is at offset ${offset}, not ${expected}`, listed[index - 1]);
    const position = dataStart + offset;
    // A writer need not pad for tensors that have no bytes.
    if (bytes > 0 && position + bytes > file.size)
      throw problem(
        `is cut short: it ends at byte ${position + bytes}, and the file at ${file.size}`,
      );
    tensors.set(name, { name, dtype, shape, position, bytes });
    expected = alignUp(expected + bytes, alignment);
  }
  return { metadata, tensors };
}
