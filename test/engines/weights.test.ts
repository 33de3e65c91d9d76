// Files that the formats' own tools write.
import { mkdirSync } from 'node:fs';
import { expect, inject, test } from 'vitest';
import { succeeds } from '../support/consumer.js';
import { modelWith } from '../support/models.js';
import { cliPath, execute, hostfence } from '../support/processes.js';
import { file, prefix } from './engine.js';

function sumsOf(path) {
  const { tensors } = JSON.parse(
    succeeds(
      hostfence(['load', path, '--device', 'virtual', '--json', '--checksums'], { SANITIZE: '1' }),
    ),
  );
  return Object.fromEntries(tensors.map(({ name, sha256 }) => [name, sha256]));
}

const llama = (tool, ...args) => succeeds(execute(`${prefix}/bin/llama-${tool}`, args));
const model = file('model.gguf', modelWith());

test('what Python’s safetensors and gguf write has the checksums of their arrays', () => {
  mkdirSync(file('python'));
  const python = `${inject('writersPrefix')}/bin/python`;
  const written = JSON.parse(
    succeeds(execute(python, ['test/engines/programs/write_weights.py', file('python')])),
  );
  expect(Object.keys(written)).toHaveLength(3);
  for (const [name, sums] of Object.entries(written))
    expect(sumsOf(file(`python/${name}`))).toEqual(sums);
});

test('what llama.cpp quantizes and splits has the checksums that it gives', () => {
  llama('quantize', model, file('q.gguf'), 'Q4_0');
  const lines = llama('gguf-hash', '--sha256', file('q.gguf')).matchAll(
    /^sha256 +(\w{64}) .*q\.gguf:(.*)$/gm,
  );
  const sums = Object.fromEntries(Array.from(lines, ([, sum, name]) => [name, sum]));
  expect(Object.keys(sums)).toHaveLength(21);
  mkdirSync(file('split'));
  llama(
    'gguf-split',
    '--split-max-tensors',
    '8',
    '--no-tensor-first-split',
    file('q.gguf'),
    file('split/q'),
  );
  for (const path of ['q.gguf', 'split']) expect(sumsOf(file(path))).toEqual(sums);
});

test('the demo gives a split model the result of the whole one', () => {
  llama('gguf-split', '--split-max-tensors', '8', model, file('part'));
  const [whole, split] = [model, file('part-00001-of-00003.gguf')].map((path) =>
    succeeds(hostfence(['demo', '--device', 'virtual', '--json', '--model', path])),
  );
  expect(split).toBe(whole);
});

test('load draws a bar on a terminal only', () => {
  const env = { NODE: process.execPath, CLI: cliPath, MODEL: model };
  const command = '"$NODE" "$CLI" load "$MODEL" --device virtual';
  expect(succeeds(execute('script', ['-qec', command, '/dev/null'], env))).toMatch(
    /\d+% of 419.25 KiB/,
  );
  expect(execute('sh', ['-c', command], env).stderr).toBe('');
});
