// ggml's real CUDA backend on the virtual runtime, with both of hostfence's layers attached. Kernels
// do not run, so the log of what each would have read stands in for the logits.
import { readdirSync, readFileSync } from 'node:fs';
import { beforeAll, expect, inject, test } from 'vitest';
import { modelWith } from '../support/models.js';
import { compileC, hostfence } from '../support/processes.js';
import { file, reported } from './engine.js';

const folder = `${inject('nodeLlamaCudaPrefix')}/node_modules/@node-llama-cpp/linux-x64-cuda/bins/linux-x64-cuda`;
const library = (name) =>
  `${folder}/${readdirSync(folder).find((each) => each.startsWith(`${name}.cuda.`))}`;
const command = [
  compileC('test/engines/programs/chunks.c', file('chunks'), '-ldl'),
  library('libggml'),
  library('libllama'),
  folder,
  file('model.gguf', modelWith()),
];
const parseLines = (path) => readFileSync(path, 'utf8').trim().split('\n').map(JSON.parse);

function run(inputs, ...flags) {
  const [log, trace] = [file(`${inputs} kernels.jsonl`), file(`${inputs} trace.jsonl`)];
  const all = [
    '--virtual-cuda',
    '--integrated',
    '--host-compute',
    '--keep-going',
    '--inputs',
    inputs,
    '--trace',
    trace,
    ...flags,
  ];
  const result = reported(all, command, { HOSTFENCE_OPTIONS: `kernel_log="${log}"` });
  const pointers = parseLines(log).flatMap(({ kernel, pointers: own }) =>
    own.map((pointer) => ({ kernel, ...pointer })),
  );
  return {
    ...result,
    trace,
    pointers,
    read: pointers.map(({ kernel, label, word }) => [kernel, label, word]),
  };
}

const runs = {};
beforeAll(() => {
  for (const inputs of ['direct', 'sync', 'ring']) runs[inputs] = run(inputs);
});

test('direct has the input race, under ggml’s names, and each race is one finding', () => {
  const { status, findings, read, trace } = runs.direct;
  expect(status).toBe(66);
  expect(findings[0]).toMatchObject({
    kind: 'write-after-read',
    buffer: 'CUDA_Host',
    earlier: { on: 'CUDA0', access: 'read', label: expect.stringContaining('inp_tokens') },
    later: { on: 'host', access: 'write' },
  });
  expect(findings.filter(({ buffer }) => buffer !== 'CUDA_Host')).toEqual([]);
  expect(JSON.parse(hostfence(['check', '--json', trace]).stdout).findings).toEqual(findings);
  expect(read).not.toEqual(runs.sync.read);
});

test('under the ring each kernel reads what it reads under sync, in replayed graphs too', () => {
  for (const inputs of ['sync', 'ring'])
    expect(runs[inputs]).toMatchObject({ status: 0, stdout: 'done\n', findings: [] });
  expect(runs.ring.backends).toMatchObject([{ name: 'CUDA0', fallbacks: [] }]);
  expect(runs.ring.backends[0].graphsAhead).toBeGreaterThan(0);
  expect(runs.sync.read.length).toBeGreaterThan(100);
  expect(runs.ring.read).toEqual(runs.sync.read);
  const replayed = parseLines(runs.ring.trace).filter(
    ({ call, reads }) => call === 'cudaGraphLaunch' && reads,
  );
  expect(replayed.length).toBeGreaterThan(20);
});

test('no pointer to an input is left in the program’s own buffer, or outside its slot', () => {
  const { sync, ring } = runs;
  const allocations = ({ pointers }) => new Set(pointers.map(({ allocation }) => allocation));
  // The embeddings are weights, which are never copied. They were allocated before the inputs.
  const [weights, ...inputs] = [...allocations(sync)].sort((a, b) => a - b);
  expect(inputs).toHaveLength(1);
  // The log has only pointers that are inside an allocation, and the test above counts them.
  expect([...allocations(ring)].filter((number) => number <= inputs[0])).toEqual([weights]);
  expect(allocations(ring).size).toBeGreaterThanOrEqual(3);
});

test('over the layer for real runtimes, the verdicts are the same', () => {
  const [direct, ring] = ['direct', 'ring'].map((inputs) => run(inputs, '--check-runtime'));
  expect(direct.findings[0]).toMatchObject({
    kind: 'write-after-read',
    buffer: 'CUDA_Host',
    earlier: { on: 'CUDA0' },
    later: { on: 'host' },
  });
  expect(ring).toMatchObject({ status: 0, findings: [], read: runs.sync.read });
});
