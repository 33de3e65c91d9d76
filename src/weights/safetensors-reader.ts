import { show } from '../validate.js';
import { HeaderCursor } from './header-cursor.js';
import { notOfFormat, startOf } from './impostors.js';
import type { SourceFile } from './source-file.js';
import { type Json, parseStrictJson } from './strict-json.js';
import type { Header, TensorEntry } from './tensor-info.js';

/** The format's own limit. */
const mostHeaderBytes = 100_000_000;

const dtypesByBits = {
  4: 'F4',
  6: 'F6_E2M3 F6_E3M2',
  8: 'BOOL U8 I8 F8_E5M2 F8_E4M3 F8_E8M0 F8_E4M3FNUZ F8_E5M2FNUZ',
  16: 'I16 U16 F16 BF16',
  32: 'I32 U32 F32',
  64: 'I64 U64 F64 C64',
};
const bitsOf = new Map<Json | undefined, number>(
  Object.entries(dtypesByBits).flatMap(([bits, names]) =>
    names.split(' ').map((name) => [name, Number(bits)]),
  ),
);

const areSizes = (value: Json | undefined): value is number[] =>
  Array.isArray(value) && value.every(Number.isSafeInteger);

function readHeaderJson(file: SourceFile): { header: Json; dataStart: number } {
  // There is no magic number. But text has no zeros, where a length has them and then a brace.
  const start = startOf(file);
  const isText = !start.subarray(0, 8).includes(0);
  if (isText || !/^\s*(\{|$)/.test(start.subarray(8).toString()))
    throw notOfFormat(file, 'safetensors');
  const cursor = new HeaderCursor(file);
  const length = cursor.u64();
  if (length > mostHeaderBytes)
    throw file.error(`its header claims ${length} bytes, over the limit of ${mostHeaderBytes}`);
  return {
    header: parseStrictJson(file, 'its header', cursor.bytes(length)),
    dataStart: cursor.position,
  };
}

function metadataOf(file: SourceFile, value: Json | undefined): Map<string, string> {
  if (value === undefined || value === null) return new Map();
  if (value instanceof Map && [...value.values()].every((text) => typeof text === 'string'))
    return value as Map<string, string>;
  throw file.error('its __metadata__ must map strings to strings');
}

function entryOf(file: SourceFile, name: string, fields: Json, dataStart: number): TensorEntry {
  const problem = (cause: string): Error => file.error(`tensor ${show(name)} ${cause}`);
  if (!(fields instanceof Map)) throw problem('is not an object');
  const [dtype, shape, offsets] = ['dtype', 'shape', 'data_offsets'].map((key) => fields.get(key));
  const bits = bitsOf.get(dtype);
  if (!bits) throw problem(`has the unknown dtype ${show(dtype)}`);
  if (!areSizes(shape)) throw problem('has no shape of whole numbers below 2^53');
  if (!areSizes(offsets) || offsets.length !== 2)
    throw problem('has no data_offsets of two whole numbers below 2^53');

  const [begin, end] = offsets as [number, number];
  const total = shape.includes(0) ? 0 : shape.reduce((product, extent) => product * extent, bits);
  if (!Number.isSafeInteger(total)) throw problem(`has a shape that overflows, ${show(shape)}`);
  if (total % 8 !== 0) throw problem(`is not a whole number of bytes`);
  if (total / 8 !== end - begin)
    throw problem(`is ${total / 8} bytes by its shape, and ${end - begin} by its offsets`);
  return { name, dtype: dtype as string, shape, bytes: end - begin, position: dataStart + begin };
}

/** Reads a safetensors header, and trusts what it says of the tensors. The file may end right after it. */
export function readSafetensorsListing(file: SourceFile): {
  metadata: Map<string, string>;
  entries: TensorEntry[];
  dataStart: number;
} {
  const { header, dataStart } = readHeaderJson(file);
  if (!(header instanceof Map)) throw file.error('its header is not a JSON object');
  const metadata = metadataOf(file, header.get('__metadata__'));
  header.delete('__metadata__');
  const entries = Array.from(header, ([name, fields]) => entryOf(file, name, fields, dataStart));
  return { metadata, entries, dataStart };
}

/** Reads a safetensors header, and checks that its tensors cover the rest of the file exactly once. */
export function readSafetensorsHeader(file: SourceFile): Header {
  const { metadata, entries, dataStart } = readSafetensorsListing(file);
  entries.sort((a, b) => a.position - b.position || a.bytes - b.bytes);

  let end = dataStart;
  for (const [i, { name, position, bytes }] of entries.entries()) {
    if (position < end)
      throw file.error(`tensors ${show(entries[i - 1]?.name)} and ${show(name)} overlap`);
    if (position > end)
      throw file.error(`it has a hole of ${position - end} bytes before tensor ${show(name)}`);
    end += bytes;
    if (end > file.size)
      throw file.error(
        `tensor ${show(name)} is cut short: it ends at byte ${end}, and the file at ${file.size}`,
      );
  }
  if (end < file.size) throw file.error(`it has ${file.size - end} bytes after its last tensor`);
  return { metadata, tensors: new Map(entries.map((entry) => [entry.name, entry])) };
}
