// libllama's clears of its cache, under a decode that is still pending.
import { describe, expect, test } from 'vitest';
import { hostfence } from '../support/processes.js';
import { compileAgainstEngine, file, perplexity, underHostfence } from './engine.js';
import { denseModel } from './other-models.js';

const model = file('dense.gguf', denseModel());
const clearsCache = {
  kind: 'write-after-read',
  earlier: { on: 'Virtual0', label: expect.stringContaining('cache_') },
  later: { on: 'host', call: 'ggml_backend_buffer_clear' },
};

// A variant of tetherto/qvac 3159.
describe("an application's clear", () => {
  const program = compileAgainstEngine('cancelled', 'cancelled');
  const run = (twin, inputs, SANITIZE) =>
    underHostfence(['--inputs', inputs], [program, model, twin], { SANITIZE });
  const clean = run('clean', 'direct', '1');
  const right = { status: 0, findings: [], stdout: clean.stdout };

  test('gives a wrong logit, and is found', () => {
    expect(clean).toMatchObject({ ...right, stdout: expect.stringMatching(/^-?0x/) });
    const unchecked = run('racy', 'direct', '0');
    expect([unchecked.status, unchecked.stdout === clean.stdout]).toEqual([0, false]);
    expect(run('racy', 'direct', '1')).toMatchObject({ status: 66, findings: [clearsCache] });
  });

  test.each(['ring', 'sync', 'copy'])('is mended by %s, checked or not', (inputs) => {
    for (const SANITIZE of ['0', '1']) expect(run('racy', inputs, SANITIZE)).toMatchObject(right);
  });
});

describe("the warm-up's clear", () => {
  // With one chunk a batch, nothing else races.
  const run = (flags, args = '', env = {}) =>
    perplexity(model, ['--virtual-igpu', ...flags], `-ub 512 ${args}`, { env });
  const strict = { HOSTFENCE_OPTIONS: 'check_llama_clears=1' };
  const builtIn = {
    rule: 'race:^common_init_from_params$',
    line: 0,
    hits: 2,
    sentence: expect.stringMatching(/warm-up\) had 2 hits$/),
  };

  test('is a built-in suppression that shows its hits, live and in the trace', () => {
    const trace = file('warm-up.jsonl');
    const line = `suppression ${builtIn.rule} (built in, for llama.cpp's warm-up) had 2 hits\n`;
    expect(run(['--trace', trace])).toMatchObject({
      status: 0,
      findings: [],
      suppressions: [builtIn],
      stderr: expect.stringContaining(line),
    });
    expect(hostfence(['check', trace])).toMatchObject({
      status: 0,
      stderr: expect.stringContaining(line),
    });
    expect(hostfence(['check', trace], strict).status).toBe(66);
  });

  test("is listed after the user's own suppressions", () => {
    const { suppressions } = run(['--suppressions', file('rules', 'race:nothing')]);
    expect(suppressions).toEqual([
      {
        rule: 'race:nothing',
        line: 1,
        hits: 0,
        sentence: 'unused suppression race:nothing (line 1)',
      },
      builtIn,
    ]);
  });

  test('is a finding with check_llama_clears', () => {
    expect(run([], '', strict)).toMatchObject({ status: 66, findings: [clearsCache] });
    expect(run([], '--no-warmup', strict)).toMatchObject({ status: 0, findings: [] });
  });

  test('is no race under the ring, which waits first', () => {
    const { status, findings, suppressions } = run(['--inputs', 'ring'], '', strict);
    expect([status, findings, suppressions]).toEqual([0, [], undefined]);
  });
});
