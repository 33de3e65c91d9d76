import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { sampleText } from '../../src/demo/sample-text.js';
import { modelWith } from '../support/models.js';
import { hostfence, scratchFolder } from '../support/processes.js';

const file = scratchFolder();
const text = sampleText.slice(0, 150);

function results(args, env) {
  const { status, stdout, stderr } = hostfence(
    ['demo', '--json', '--device', 'virtual', ...args],
    env,
  );
  expect([status, stderr]).toEqual([0, '']);
  return JSON.parse(stdout).results;
}

const onText = (content, ...args) =>
  results(['--text', file('text', content), '--chunk', '32', ...args]);

test.each(['0', '1'])(
  'with SANITIZE=%s, direct alone is wrong and alone is reported',
  (SANITIZE) => {
    const [direct, copy, sync, ring] = results([], { SANITIZE });
    expect(direct).toMatchObject({ inputs: 'direct', findings: 3, fullWaits: 1 });
    expect(direct.perplexity).toBeGreaterThan(5 * sync.perplexity);
    expect(sync).toMatchObject({ inputs: 'sync', findings: 0, fullWaits: 8 });
    expect(copy).toMatchObject({ inputs: 'copy', findings: 0, perplexity: sync.perplexity });
    expect(ring).toMatchObject({
      inputs: 'ring',
      findings: 0,
      perplexity: sync.perplexity,
      fullWaits: 1,
    });
  },
);

test('the chunk size does not change the right result', () => {
  expect(onText(text, '--chunk', '7')[3].perplexity).toBe(onText(text)[3].perplexity);
});

test('a text longer than the context is taken in windows', () => {
  const model = file(
    'short.gguf',
    modelWith({ metadata: { 'llama.context_length': { type: 'u32', value: 50 } } }),
  );
  expect(onText(text, '--model', model)[3]).toMatchObject({ fullWaits: 3, findings: 0 });
});

test('a byte-order mark and CRLF make no difference', () => {
  expect(onText(`\ufeff${text.replaceAll('\n', '\r\n')}`)).toEqual(onText(text));
});

test('`model` writes the default model, and never over a file', () => {
  const path = file('written.gguf');
  expect(hostfence(['model', path]).status).toBe(0);
  expect(onText(text, '--model', path)).toEqual(onText(text));
  expect(hostfence(['model', path, '--seed', '2'])).toMatchObject({
    status: 2,
    stderr: expect.stringMatching(/already exists/),
  });
  expect(readFileSync(path).equals(modelWith())).toBe(true);
});

const broken = (changes) => () => ['--model', file('broken.gguf', modelWith(changes))];
const metadata = (key, type, value) => broken({ metadata: { [key]: { type, value } } });

test.each([
  [2, /cannot read .*absent: no such file/, () => ['--text', file('absent')]],
  [2, /not UTF-8/, () => ['--text', file('text', Buffer.from(`\ufeff${text}`, 'utf16le'))]],
  [2, /over the limit of 1 MiB/, () => ['--text', file('text', 'a'.repeat(2 ** 20 + 1))]],
  [2, /needs two chunks/, () => ['--text', file('text', '')]],
  [2, /--chunk.*whole number/, () => ['--chunk', '0']],
  [2, /unknown option '--chunks'/, () => ['--chunks', '2']],
  [2, /not a regular file/, () => ['--model', '/dev/null']],
  [2, /architecture is 'mamba'/, metadata('general.architecture', 'string', 'mamba')],
  [2, /mixture of experts/, metadata('llama.expert_count', 'u32', 8)],
  [2, /block_count is 'two'/, metadata('llama.block_count', 'string', 'two')],
  [2, /no tensor blk.2.attn_norm/, metadata('llama.block_count', 'u32', 4e9)],
  [
    2,
    /ffn_gate.weight is \[ 64, 128 \].*\[ 64, 100 \]/,
    metadata('llama.feed_forward_length', 'u32', 100),
  ],
  [2, /no token for byte/, metadata('tokenizer.ggml.tokens', 'string', ['a', 'b'])],
  [2, /a device is auto/, () => ['--device', 'tpu']],
  [69, /no device hip/, () => ['--device', 'hip:99']],
])('it exits %i with one message: %s', (code, cause, args) => {
  const { status, stdout, stderr } = hostfence(['demo', '--device', 'virtual', ...args()]);
  expect([status, stdout]).toEqual([code, '']);
  expect(stderr).toMatch(new RegExp(`^hostfence: .*${cause.source}`));
  expect(stderr).not.toMatch(/\n +at /);
});
