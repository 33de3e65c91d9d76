// Which files make up a model.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { FileError } from '../errors.js';
import { onFile } from '../files.js';
import { show } from '../validate.js';
import { notOfFormat, startOf } from './impostors.js';
import type { SourceFile } from './source-file.js';
import { type Json, parseStrictJson } from './strict-json.js';

/** Real indexes reach 60 MB, and the Hugging Face client stops at this many shards. */
const mostIndexBytes = 2 ** 28;
const mostShards = 10_000;

const numbered = /^(.*-)(\d{5})(-of-(\d{5})\.(?:gguf|safetensors))$/is;

/** All the files of `NAME-00002-of-00003.EXT`, or nothing if it is not named so. */
export function siblingsOf(path: string): string[] | undefined {
  const [, before, own, after, count] = numbered.exec(path) ?? [];
  if (!own || Number(own) < 1 || Number(own) > Number(count)) return undefined;
  if (Number(count) > mostShards) throw new FileError(`${path}: it has over ${mostShards} shards`);
  return Array.from(
    { length: Number(count) },
    (_, i) => `${before}${String(i + 1).padStart(5, '0')}${after}`,
  );
}

// Hidden files include the `._` twins that macOS leaves.
const namesIn = (folder: string): string[] =>
  onFile('read', folder, () => readdirSync(folder))
    .filter((name) => !name.startsWith('.'))
    .sort();

/** The whole models among a folder's safetensors files that use none of `paths`. Each is a list of paths. */
export function wholeSetsBeside(folder: string, paths: ReadonlySet<string>): string[][] {
  const files = namesIn(folder)
    .filter((name) => /\.safetensors$/i.test(name))
    .map((name) => join(folder, name));
  const sets = new Map(files.map((path) => siblingsOf(path) ?? [path]).map((set) => [set[0], set]));
  const isModel = (set: string[]): boolean =>
    set.some((path) => siblingsOf(path) || /^model\.safetensors$/i.test(basename(path)));
  return [...sets.values()].filter(
    (set) => isModel(set) && set.every((path) => existsSync(path) && !paths.has(path)),
  );
}

/** The one model in a folder: its index, or its files. */
function modelIn(folder: string): string[] {
  const names = namesIn(folder);
  const indexes = names.filter((name) => /\.safetensors\.index\.json$/i.test(name));
  const files = names.filter((name) => /\.(safetensors|gguf)$/i.test(name));
  const models =
    indexes.length > 0 ? indexes : [...new Set(files.map((name) => siblingsOf(name)?.[0] ?? name))];
  const [only, ...others] = models;
  if (!only)
    throw new FileError(`${folder}: it has no safetensors index, safetensors file or GGUF file`);
  if (others.length > 0)
    throw new FileError(`${folder}: it has several models, ${show(models)}; name one`);
  // GGUF says for itself whether it is split.
  const shards = /\.safetensors$/i.test(only) ? siblingsOf(only) : undefined;
  return (shards ?? [only]).map((name) => join(folder, name));
}

/** The files to open first, for a path that may be a folder. */
export function entryFilesOf(path: string): string[] {
  return onFile('read', path, () => statSync(path)).isDirectory() ? modelIn(path) : [path];
}

export interface ShardIndex {
  /** Each tensor's shard, as a path. */
  shardOf: Map<string, string>;
  /** What the index says of all the tensors' size, which nothing checks. */
  totalBytes: number | undefined;
}

export function readIndex(file: SourceFile): ShardIndex {
  if (file.size > mostIndexBytes) throw file.error('it is over the limit of 256 MiB for an index');
  if (/^\s*[^\s{]/.test(startOf(file).toString()) || file.size === 0)
    throw notOfFormat(file, 'an index in UTF-8 JSON');
  const bytes = Buffer.allocUnsafe(file.size);
  file.read(bytes, 0);
  const index = parseStrictJson(file, 'it', bytes);
  const map = index instanceof Map ? index.get('weight_map') : undefined;
  if (!(map instanceof Map))
    throw file.error('it is not a safetensors index: it has no weight_map');

  const paths = new Map<string, string>();
  const pathOf = (shard: unknown, tensor: string): string => {
    const problem = (cause: string): Error =>
      file.error(`it maps ${show(tensor)} to ${show(shard)}, ${cause}`);
    if (typeof shard !== 'string' || shard === '' || shard.includes('\0'))
      throw problem('which is no file name');
    // Only the name is checked. Links are followed anywhere, because hub caches are made of them.
    if (/^([\\/]|[a-z]:)|(^|[\\/])\.\.([\\/]|$)/i.test(shard))
      throw problem('which is outside its folder');
    if (!paths.has(shard)) paths.set(shard, join(dirname(file.path), shard));
    if (paths.size > mostShards) throw file.error(`it has over ${mostShards} shards`);
    return paths.get(shard) as string;
  };
  const metadata = (index as Map<string, Json>).get('metadata');
  const total = metadata instanceof Map ? metadata.get('total_size') : undefined;
  return {
    shardOf: new Map(Array.from(map, ([tensor, shard]) => [tensor, pathOf(shard, tensor)])),
    totalBytes: Number.isSafeInteger(total) ? (total as number) : undefined,
  };
}
