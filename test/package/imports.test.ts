import { readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { execute } from '../support/processes.js';

/** A part of `src` may import itself, and the parts of later rows. */
const layers = [
  ['cli'],
  ['audit', 'selftest'],
  ['contract', 'demo', 'fuzz', 'run', 'vitest'],
  ['index'],
  ['doctor'],
  ['sched'],
  ['weights'],
  ['memory'],
  ['device'],
  ['sanitize'],
  ['platform'],
  ['addon'],
  ['files', 'validate'],
  ['errors', 'exit-codes', 'maps', 'numbers', 'packet', 'promises', 'text'],
];

const partOf = (path: string): string => path.split(/[/.]/)[0];
const layerOf = (path: string): number => layers.findIndex((row) => row.includes(partOf(path)));

const files = readdirSync('src', { recursive: true, encoding: 'utf8' }).filter((path) =>
  path.endsWith('.ts'),
);
const imports = files.flatMap((from) =>
  ts
    .preProcessFile(readFileSync(join('src', from), 'utf8'))
    .importedFiles.filter(({ fileName }) => fileName.startsWith('.'))
    .map(({ fileName }) => ({ from, to: join(dirname(from), fileName) })),
);
const betweenParts = imports.filter(({ from, to }) => partOf(from) !== partOf(to));

test('imports point one way', () => {
  expect(files.filter((path) => layerOf(path) < 0)).toEqual([]);
  expect(betweenParts.length).toBeGreaterThan(100);
  expect(betweenParts.filter(({ from, to }) => layerOf(to) <= layerOf(from))).toEqual([]);
});

test("only the platform imports an operating system's folder", () => {
  expect(betweenParts.filter(({ to }) => /^platform\/.*\//.test(to))).toEqual([]);
});

test('no imports form a circle, not even of types', () => {
  const rule = '--only=suspicious/noImportCycles';
  expect(execute('node_modules/.bin/biome', ['lint', rule, 'src'])).toMatchObject({ status: 0 });
});
