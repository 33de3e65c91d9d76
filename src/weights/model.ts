import { existsSync } from 'node:fs';
import { basename, dirname } from 'node:path';
import { DisposedError, FileError, UsageError } from '../errors.js';
import { counted } from '../text.js';
import { requireInstance, requireString, show } from '../validate.js';
import { magic } from './gguf-format.js';
import { readGgufHeader } from './gguf-reader.js';
import { startOf } from './impostors.js';
import { readSafetensorsHeader } from './safetensors-reader.js';
import { entryFilesOf, readIndex, siblingsOf, wholeSetsBeside } from './shards.js';
import { SourceFile } from './source-file.js';
import type { Header, MetadataValue, TensorEntry, TensorInfo } from './tensor-info.js';

/** Names, or a test of each tensor. */
export type TensorChoice = readonly string[] | ((tensor: TensorInfo) => boolean);

/** @internal */
export interface Located extends TensorEntry {
  file: SourceFile;
}

interface Shard extends Header {
  file: SourceFile;
}

export const infoOf = ({ name, dtype, shape, bytes }: TensorInfo): TensorInfo => ({
  name,
  dtype,
  shape: [...shape],
  bytes,
});

/** A model's open files, with their headers read and checked. It has read no tensor yet. */
export class Model {
  readonly path: string;
  readonly format: 'safetensors' | 'gguf';
  /** The metadata is that of the model's first file. */
  readonly metadata: ReadonlyMap<string, MetadataValue>;
  /** The tensors are in the order of their bytes. */
  readonly tensors: readonly TensorInfo[];
  /** The size of all tensors together. */
  readonly bytes: number;
  /** What was odd about the files, though they could be read, in a sentence each. */
  readonly notes: readonly string[];
  /** @internal */
  readonly located: Map<string, Located> = new Map();
  #files: SourceFile[] | undefined;

  /** @internal */
  constructor(
    path: string,
    format: Model['format'],
    shards: readonly Shard[],
    notes: readonly string[],
  ) {
    for (const { file, tensors } of shards) {
      for (const [name, entry] of tensors) {
        const other = this.located.get(name);
        if (other) throw file.error(`tensor ${show(name)} is also in ${other.file.path}`);
        this.located.set(name, { ...entry, file });
      }
    }
    this.path = path;
    this.format = format;
    this.notes = notes;
    this.metadata = shards[0]?.metadata ?? new Map();
    this.tensors = Array.from(this.located.values(), infoOf);
    this.bytes = this.tensors.reduce((total, { bytes }) => total + bytes, 0);
    this.#files = shards.map(({ file }) => file);
  }

  /** A load that is under way then fails. What has been loaded stays. */
  close(): void {
    for (const file of this.#files ?? []) file.close();
    this.#files = undefined;
  }

  /** @internal Gives the chosen tensors in the order of their bytes. */
  choose(only: TensorChoice | undefined): Located[] {
    if (!this.#files) throw new DisposedError(`${this.path} is closed`);
    const all = [...this.located.values()];
    if (only === undefined) return all;
    if (typeof only === 'function') return all.filter((tensor) => only(infoOf(tensor)));
    requireInstance('only', only, Array);
    for (const name of only) {
      if (!this.located.has(name)) throw new UsageError(`${this.path} has no tensor ${show(name)}`);
    }
    const wanted = new Set(only);
    return all.filter(({ name }) => wanted.has(name));
  }
}

/** Opens files, and closes them all again unless they become a model. */
class Opener {
  readonly files: SourceFile[] = [];
  readonly #notes: string[] = [];

  open(path: string, partOf?: string): SourceFile {
    if (partOf !== undefined && !existsSync(path))
      throw new FileError(`${partOf}: its shard ${path} is missing`);
    const file = new SourceFile(path);
    this.files.push(file);
    return file;
  }

  shard(file: SourceFile, read: (file: SourceFile) => Header): Shard {
    const header = read(file);
    const [first] = header.tensors.values();
    file.dropHeaderFromCache(first?.position ?? file.size);
    return { file, ...header };
  }

  /** Converters copy a model's index along with its other files, although they shard it anew. */
  #besideStaleIndex(
    index: string,
    paths: ReadonlySet<string>,
    isNamed: boolean,
  ): Shard[] | undefined {
    if ([...paths].some((path) => existsSync(path))) return undefined;
    const [set, ...others] = wholeSetsBeside(dirname(index), paths);
    if (!set) return undefined;
    const stale = `${index}: it is stale: none of its shards exists, and ${basename(set[0] as string)} begins a whole set of ${set.length}`;
    if (isNamed || others.length > 0)
      throw new FileError(
        `${stale}; ${others.length > 0 ? 'there are other sets too, so move the one you want to a folder of its own' : 'name the folder to load that'}`,
      );
    this.#notes.push(`${stale}, which is loaded instead`);
    return set.map((path) => this.shard(this.open(path), readSafetensorsHeader));
  }

  indexed(index: SourceFile, isNamed: boolean): Shard[] {
    const { shardOf } = readIndex(index);
    index.close();
    const paths = new Set([...shardOf.values()].sort());
    const instead = paths.size > 0 && this.#besideStaleIndex(index.path, paths, isNamed);
    if (instead) return instead;

    const shards = new Map(
      [...paths].map((path) => [
        path,
        this.shard(this.open(path, index.path), readSafetensorsHeader),
      ]),
    );
    for (const [name, path] of shardOf) {
      if (!shards.get(path)?.tensors.has(name))
        throw index.error(`tensor ${show(name)} is not in its shard ${path}`);
    }
    let unlisted = 0;
    for (const [path, { tensors }] of shards) {
      for (const name of tensors.keys()) {
        if (!shardOf.has(name)) unlisted += 1;
        // A later shard may replace a tensor, and then the index says which one counts.
        else if (shardOf.get(name) !== path) tensors.delete(name);
      }
    }
    if (unlisted > 0)
      this.#notes.push(
        `${index.path}: it does not list ${counted(unlisted, 'tensor')} of its shards, and those are loaded too`,
      );
    return [...shards.values()];
  }

  split(given: Shard): Shard[] {
    const { file, metadata } = given;
    const count = Number(metadata.get('split.count') ?? 1);
    if (count <= 1) return [given];
    const paths = siblingsOf(file.path);
    if (paths?.length !== count) {
      throw file.error(
        `it is one of ${count} split files, so its name must end as in -00001-of-${String(count).padStart(5, '0')}.gguf`,
      );
    }
    const shards = paths.map((path) =>
      path === file.path ? given : this.shard(this.open(path, file.path), readGgufHeader),
    );
    const tensors = shards.reduce((total, shard) => total + shard.tensors.size, 0);
    for (const [i, shard] of shards.entries()) {
      for (const [key, expected] of [
        ['split.no', i],
        ['split.count', count],
        ['split.tensors.count', tensors],
      ] as const) {
        const value = shard.metadata.get(key);
        if (Number(value) !== expected)
          throw shard.file.error(`its ${key} is ${show(value)}, and the files make it ${expected}`);
      }
    }
    return shards;
  }

  model(path: string): Model {
    const paths = entryFilesOf(path);
    const files = paths.map((each) => this.open(each, each === path ? undefined : path));
    const first = files[0] as SourceFile;
    if (startOf(first).toString().startsWith(magic) || /\.gguf$/i.test(first.path)) {
      return new Model(path, 'gguf', this.split(this.shard(first, readGgufHeader)), this.#notes);
    }
    const siblings = first.path === path && siblingsOf(path);
    if (siblings && siblings.length > 1)
      this.#notes.push(
        `${path} is one of ${siblings.length} shards; name its folder to load them all`,
      );
    const isIndex = /\.json$/i.test(first.path);
    const shards = isIndex
      ? this.indexed(first, first.path === path)
      : files.map((file) => this.shard(file, readSafetensorsHeader));
    return new Model(path, 'safetensors', shards, this.#notes);
  }
}

/**
 * Opens a safetensors file, its index, a GGUF file or any of its splits, or a folder that has one
 * such model. Throws `FileError`, with the file and the cause.
 */
export function openModel(path: string): Model {
  const opener = new Opener();
  try {
    return opener.model(requireString('a path', path));
  } catch (error) {
    for (const file of opener.files) file.close();
    throw error;
  }
}
