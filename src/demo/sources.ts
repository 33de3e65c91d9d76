import { createReadStream, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { FileError } from '../errors.js';
import { fileError, onFile } from '../files.js';
import { encodeGguf } from '../weights/gguf-writer.js';
import { ModelFile } from './model-file.js';
import { seededModel } from './seeded-model.js';

const mostTextBytes = 2 ** 20;

/** Reads UTF-8 text. A byte-order mark and CRLF line ends make no difference to the result. */
export async function readText(path: string): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: mostTextBytes })).catch((error) => {
    throw fileError('read', path, error);
  });
  if (bytes.length > mostTextBytes) throw new FileError(`${path}: it is over the limit of 1 MiB`);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes).replace(/\r\n?/g, '\n');
  } catch {
    throw new FileError(`${path}: it is not UTF-8 text`);
  }
}

/** The seeded model, through a real file, so that it takes the same path as a user's model. */
export function openSeededModel(): ModelFile {
  const folder = onFile('write', tmpdir(), () => mkdtempSync(join(tmpdir(), 'hostfence-')));
  try {
    const path = join(folder, 'seeded.gguf');
    onFile('write', path, () => writeFileSync(path, encodeGguf(seededModel())));
    return new ModelFile(path);
  } finally {
    rmSync(folder, { recursive: true });
  }
}
