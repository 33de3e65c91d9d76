// Unmodified llama.cpp 9222, in the ways that people run it.
import { describe, expect, test } from 'vitest';
import { sampleText } from '../../src/demo/sample-text.js';
import { modelWith } from '../support/models.js';
import { execute } from '../support/processes.js';
import { mambaModel } from './architectures.js';
import { compileAgainstEngine, file, perplexity, prefix, reported } from './engine.js';
import { denseModel, expertsModel } from './other-models.js';

const models = {
  dense: file('dense.gguf', denseModel()),
  experts: file('experts.gguf', expertsModel()),
  recurrent: file('recurrent.gguf', mambaModel()),
  quantized: file('quantized.gguf'),
};
execute(`${prefix}/bin/llama-quantize`, [models.dense, models.quantized, 'q4_0']);

/** `run` takes the flags of `hostfence run`. `direct` is what that policy does in this mode. */
function comparePolicies(run, direct) {
  const [sync, ring, unprotected] = ['sync', 'ring', 'direct'].map((inputs) =>
    run(['--keep-going', '--inputs', inputs]),
  );
  expect(sync).toMatchObject({ status: 0, findings: [], output: expect.stringMatching(/.{16}/) });
  expect(ring).toMatchObject({ status: 0, findings: [], output: sync.output });
  expect({
    right: unprotected.output === sync.output,
    found: unprotected.findings.some(
      ({ later }) => later.on === 'host' && later.access === 'write',
    ),
    status: unprotected.status,
  }).toEqual({
    right: direct !== 'wrong',
    found: direct !== 'clean',
    status: direct === 'clean' ? 0 : 66,
  });
  return ring;
}

const onIgpu = (model, args) => (flags) =>
  perplexity(models[model], ['--virtual-igpu', ...flags], args);

// `clean` modes wait for the device anyway. A `lucky` one races, and stores the bytes that were there.
test.each([
  ['dense', '', 'wrong'],
  ['dense', '-ngl 1', 'clean'],
  ['dense', '-ngl 2', 'wrong'],
  ['dense', '-ngl 99', 'wrong'],
  ['dense', '-ngl 0 --op-offload', 'clean'],
  ['dense', '-ngl 0 --op-offload --no-mmap', 'wrong'],
  ['dense', '-nkvo', 'lucky'],
  ['dense', '--no-mmap', 'wrong'],
  ['dense', '-fa on', 'wrong'],
  ['dense', '-fa off', 'wrong'],
  ['dense', '-fa on -ctk q8_0 -ctv q8_0', 'wrong'],
  ['dense', '-ot ffn=CPU', 'clean'],
  ['dense', '-ot ffn=CPU --no-mmap', 'wrong'],
  ['dense', '-t 2', 'wrong'],
  ['dense', '-b 1024 -kvu', 'wrong'],
  ['quantized', '', 'wrong'],
  ['quantized', '-ngl 1', 'clean'],
  ['experts', '', 'wrong'],
  ['experts', '--cpu-moe', 'clean'],
  ['experts', '--cpu-moe --no-mmap', 'wrong'],
  ['recurrent', '', 'wrong'],
  ['recurrent', '-nkvo', 'wrong'],
])("a %s model with '%s': ring equals sync, and direct is %s", (model, args, direct) => {
  expect(comparePolicies(onIgpu(model, args), direct).backends).toMatchObject([
    { name: 'Virtual0', graphsOnHost: expect.toSatisfy((graphs) => graphs > 0) },
  ]);
});

const printing = (command) => (flags) => {
  const result = reported(['--virtual-igpu', ...flags], command, {}, { cwd: file('') });
  return { ...result, output: result.stdout };
};

test.each([
  ['embeddings', '1'],
  ['logits', '3'],
])('%s from %s contexts at once: ring equals sync, and direct is wrong', (output, count) => {
  const program = compileAgainstEngine('contexts', 'contexts');
  const { stdout } = comparePolicies(printing([program, models.dense, output, count]), 'wrong');
  expect(new Set(stdout.trim().split('\n')).size).toBe(Number(count));
});

describe('saving and restoring state', () => {
  const run = printing([
    `${prefix}/bin/llama-save-load-state`,
    ...[
      '-m',
      models.dense,
      '-p',
      sampleText.slice(0, 400),
      ...'-t 1 -ub 64 -c 1024 -n 16 -s 1'.split(' '),
    ],
  ]);

  test('ring equals sync, and direct is wrong', () => {
    expect(comparePolicies(run, 'wrong').stats.ringBytes).toBeGreaterThan(0);
  });

  test('it also frees each context under a download of logits that it never fetches', () => {
    const frees = run(['--keep-going']).findings.filter(({ kind }) => kind === 'free-in-flight');
    expect(frees.map(({ buffer }) => buffer.replace(/#\d$/, '')).sort()).toEqual([
      ...Array(4).fill('Virtual_Host'),
      ...Array(4).fill('backend Virtual0'),
    ]);
    for (const { later } of frees) expect(later.stack.join()).toContain('llama_free');
  });
});

describe('two virtual devices', () => {
  const onTwo = (kind, args, options) => (flags) =>
    perplexity(models.dense, [kind, '--virtual-devices', '2', ...flags], args, options);
  const both = ['Virtual0', 'Virtual1'].map((name) => ({
    name,
    graphsAhead: expect.toSatisfy((graphs) => graphs > 0),
  }));

  test.each([
    ['--virtual-igpu', 'wrong'],
    ['--virtual-gpu', 'clean'],
  ])('as %s pipeline: ring equals sync, and direct is %s', (kind, direct) => {
    const ring = comparePolicies(onTwo(kind, '-v'), direct);
    expect(ring.stderr).toContain('pipeline parallelism enabled');
    expect(ring.backends).toMatchObject(both);
  });

  test('tensor parallelism copies over a buffer that the other device has yet to read', () => {
    // Two devices need two KV heads.
    const model = file('two heads.gguf', modelWith());
    const run = (inputs) =>
      perplexity(
        model,
        ['--virtual-gpu', '--virtual-devices', '2', '--keep-going', '--inputs', inputs],
        '-sm tensor -fa on',
      );
    const [sync, direct] = [run('sync'), run('direct')];
    expect(sync).toMatchObject({ status: 0, findings: [] });
    expect(direct.output).not.toBe(sync.output);
    expect(direct.findings[0]).toMatchObject({
      kind: 'write-after-read',
      earlier: { on: 'Virtual1', op: 'ADD' },
      later: { on: 'Virtual0', call: 'ggml_backend_tensor_copy_async' },
    });
  });
});
