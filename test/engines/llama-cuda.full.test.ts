// conda-forge's llama.cpp for CUDA, on the virtual runtime.
import { expect, test } from 'vitest';
import { llamaCudaPrefix } from '../../scripts/tools.mjs';
import { file, reported, text } from './engine.js';
import { model, startServer } from './llama-server.js';

const engine = llamaCudaPrefix();
const clean = { status: 0, findings: [], runtimes: [{ name: 'CUDA', virtual: true }] };
const run = (program, args, flags = [], env = {}, options = {}) =>
  reported(
    ['--virtual-cuda', ...flags],
    [`${engine}/bin/${program}`, '-m', model, '-t', '1', '-ngl', '99', ...args],
    env,
    options,
  );
const perplexity = (args, ...rest) =>
  run(
    'llama-perplexity',
    ['-f', text, ...`-c 512 -b 512 -ub 64 --chunks 2 ${args}`.trim().split(' ')],
    ...rest,
  );

test.each([
  ['', {}],
  ['-nkvo', {}],
  ['-ngl 1', {}],
  ['-fa on', {}],
  ['', { GGML_CUDA_ENABLE_UNIFIED_MEMORY: '1' }],
  ['', { GGML_CUDA_NO_PINNED: '1' }],
])('perplexity with %j and %j has no finding', (args, env) => {
  const result = perplexity(args, [], env);
  expect(result).toMatchObject(clean);
  expect(result.runtimes[0].kernels).toBeGreaterThan(100);
});

test('a server with four slots has none', async () => {
  const server = await startServer({ engine, flags: ['--virtual-cuda'], args: ['-ngl', '99'] });
  const answers = await server.answers();
  expect(answers.map((answer) => answer.tokens_evaluated > 64)).toEqual([true, true, true, true]);
  expect(await server.stop()).toMatchObject(clean);
});

test('two devices show the race of a reused graph in a pipeline, once', () => {
  const flags = ['--virtual-devices', '2', '--keep-going'];
  const { status, findings } = perplexity('', flags);
  expect(status).toBe(66);
  expect(findings).toContainEqual(
    expect.objectContaining({
      kind: 'write-after-read',
      earlier: expect.objectContaining({ on: 'CUDA1', access: 'read' }),
      later: expect.objectContaining({ on: 'CUDA0', call: 'ggml_backend_tensor_copy_async' }),
    }),
  );
  expect(findings.filter(({ buffer }) => !buffer.startsWith('CUDA'))).toEqual([]);
  expect(perplexity('', flags, { LLAMA_GRAPH_REUSE_DISABLE: '1' })).toMatchObject(clean);
});

// The program frees a context with a download pending, which CUDA's own waits make safe.
test.each([{}, { GGML_CUDA_NO_PINNED: '1' }])(
  'saving and loading a state with %j has no finding',
  (env) => {
    expect(run('llama-save-load-state', [], [], env, { cwd: file('.') }).findings).toEqual([]);
  },
);
