import { readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { root } from '../support/processes.js';

/** The text of each file in `folder` that the edits change. Each edit must fit exactly one place. */
export function editedSources(folder, edits) {
  const sources = new Map();
  for (const [path, text, replacement] of edits) {
    const source = sources.get(path) ?? readFileSync(`${root}${folder}/${path}`, 'utf8');
    const parts = source.split(text);
    expect(parts.length - 1, `times that ${path} has ${text}`).toBe(1);
    sources.set(path, parts.join(replacement));
  }
  return sources;
}
