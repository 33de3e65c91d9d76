// How large a model is, from as little of it as there may be before its download has ended.
import { existsSync } from 'node:fs';
import { FileError } from '../errors.js';
import { alignUp, mostOf, product, sumOf } from '../numbers.js';
import { magic } from './gguf-format.js';
import { type ListedTensor, readGgufListing, sizedTensor } from './gguf-reader.js';
import { startOf } from './impostors.js';
import { openModel } from './model.js';
import { readSafetensorsListing } from './safetensors-reader.js';
import { entryFilesOf, readIndex, siblingsOf } from './shards.js';
import { SourceFile } from './source-file.js';
import type { MetadataValue } from './tensor-info.js';

export interface Survey {
  /** It is unknown if the files that are there list no tensor. */
  bytes: number | undefined;
  /** Only a GGUF file has keys. */
  keys?: ReadonlyMap<string, MetadataValue>;
  notes: string[];
}

function reading<T>(path: string, read: (file: SourceFile) => T): T {
  const file = new SourceFile(path);
  try {
    return read(file);
  } finally {
    file.close();
  }
}

/** The next tensor's offset gives a size, whatever a type may mean. The last tensor has none. */
function surveyGguf(file: SourceFile): Required<Survey> & { bytes: number; tensors: number } {
  const { metadata, listed, alignment, dataStart } = readGgufListing(file);
  const sorted = listed.toSorted((a, b) => a.offset - b.offset);
  const gapAfter = (index: number): number =>
    (sorted[index + 1]?.offset ?? 0) - (sorted[index]?.offset ?? 0);
  const notes: string[] = [];
  const sizeOfLast = (last: ListedTensor): number => {
    const rest = file.size - dataStart - last.offset;
    const twin = sorted.findIndex(
      ({ typeId, shape }) => typeId === last.typeId && product(shape) > 0,
    );
    if (twin >= 0 && sorted[twin] !== last)
      return Math.round(
        (product(last.shape) * gapAfter(twin)) / product((sorted[twin] as ListedTensor).shape),
      );
    const known = sizedTensor(last)?.bytes;
    if (known !== undefined || rest > 0) return known ?? rest;
    notes.push(
      `The type of the last tensor of ${file.path} is not known, so it counts as one byte an element.`,
    );
    return product(last.shape);
  };
  const sizes = sorted.map((tensor, index) => {
    const known = sizedTensor(tensor)?.bytes ?? Number.NaN;
    const size = index + 1 < sorted.length ? gapAfter(index) : sizeOfLast(tensor);
    return Math.abs(alignUp(known, alignment) - size) <= alignment ? known : size;
  });
  const bytes = Math.ceil(sumOf(sizes));
  if (!Number.isSafeInteger(bytes)) throw file.error('its tensors claim over 2^53 bytes');
  return { bytes, tensors: listed.length, keys: metadata, notes };
}

function surveyGgufSplits(path: string): Survey {
  const given = reading(path, surveyGguf);
  const count = Number(given.keys.get('split.count') ?? 1);
  if (count <= 1) return given;
  const parts = (siblingsOf(path) ?? [path])
    .filter(existsSync)
    .map((each) => reading(each, surveyGguf));
  const [bytes, seen] = [sumOf(parts, (part) => part.bytes), sumOf(parts, (part) => part.tensors)];
  const all = Number(given.keys.get('split.tensors.count') ?? (seen * count) / parts.length);
  const notes = parts.flatMap((part) => part.notes);
  if (parts.length < count)
    notes.push(
      `Only ${parts.length} of the ${count} split files are here, so the weights' size is a rough estimate. --weights gives the real one.`,
    );
  return {
    bytes: seen > 0 ? Math.round((bytes * all) / seen) : undefined,
    keys: parts[0]?.keys,
    notes,
  };
}

function surveySafetensors(paths: readonly string[]): Survey {
  const endOf = (file: SourceFile): number => {
    const { entries, dataStart } = readSafetensorsListing(file);
    return mostOf(entries, ({ position, bytes }) => position + bytes - dataStart);
  };
  const present = paths.filter(existsSync);
  const bytes = sumOf(present, (path) => reading(path, endOf));
  if (present.length === paths.length) return { bytes, notes: [] };
  return {
    bytes: present.length > 0 ? Math.round((bytes * paths.length) / present.length) : undefined,
    notes: [
      `Only ${present.length} of the ${paths.length} shards are here, so the weights' size is a rough estimate. --weights gives the real one.`,
    ],
  };
}

/** `path` is whatever `openModel` takes, though its files may be cut short, missing or of unknown types. */
export function surveyModel(path: string): Survey {
  const paths = entryFilesOf(path);
  const first = paths.find(existsSync) as string;
  if (/\.gguf$/i.test(first) || reading(first, startOf).toString().startsWith(magic))
    return surveyGgufSplits(first);
  if (!/\.json$/i.test(first)) return surveySafetensors(siblingsOf(first) ?? paths);
  const { shardOf, totalBytes } = reading(first, readIndex);
  try {
    const model = openModel(path);
    model.close();
    return { bytes: model.bytes, notes: [] };
  } catch (error) {
    if (!(error instanceof FileError)) throw error;
    return totalBytes === undefined
      ? surveySafetensors([...new Set(shardOf.values())])
      : { bytes: totalBytes, notes: [] };
  }
}
