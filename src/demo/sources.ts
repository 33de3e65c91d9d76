import { mkdtempSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onFile } from '../files.js';
import { removeOpenFolder } from '../platform/index.js';
import { encodeGguf } from '../weights/gguf-writer.js';
import { ModelFile } from './model-file.js';
import { seededModel } from './seeded-model.js';

/** The seeded model, through a real file, so that it takes the same path as a user's model. */
export function openSeededModel(): ModelFile {
  const folder = onFile('write', tmpdir(), () => mkdtempSync(join(tmpdir(), 'hostfence-')));
  try {
    const path = join(folder, 'seeded.gguf');
    onFile('write', path, () => writeFileSync(path, encodeGguf(seededModel())));
    return new ModelFile(path);
  } finally {
    removeOpenFolder(folder);
  }
}
