// One hostfence binary, on every layout of ggml that is to be had.
import { readdirSync } from 'node:fs';
import { describe, expect, inject, test } from 'vitest';
import { compileC, execute } from '../support/processes.js';
import {
  compileAgainst,
  compileAgainstEngine,
  file,
  passes,
  perplexity,
  prefix,
  text,
  underHostfence,
} from './engine.js';
import { denseModel, tone, whisperModel } from './other-models.js';

const model = file('dense.gguf', denseModel());
const inputRace = {
  kind: 'write-after-read',
  earlier: { on: 'Virtual0', access: 'read' },
  later: { on: 'host', access: 'write' },
};

describe.each([6999, 7880])('llama.cpp %i', (build) => {
  const engine = inject(`llama ${build}`);
  const run = (...flags) => perplexity(model, ['--virtual-igpu', ...flags], '', { engine });

  test('direct is wrong and is found, and ring equals sync', () => {
    const [sync, direct] = [run('--inputs', 'sync'), run('--keep-going')];
    expect(sync).toMatchObject({ status: 0, findings: [], output: expect.any(String) });
    expect(run('--inputs', 'ring')).toMatchObject({ status: 0, findings: [], output: sync.output });
    expect([direct.status, direct.output === sync.output]).toEqual([66, false]);
    expect(direct.findings[0]).toMatchObject(inputRace);
    expect(direct.findings[0].later.stack.join()).toContain('set_input');
  });
});

/** The small programs use only what ggml's public headers have kept as it is. */
function againstNodeLlama(version) {
  const platform = `linux-${process.arch}`;
  const folder = `${inject(`node-llama-cpp ${version}`)}/node_modules/@node-llama-cpp/${platform}/bins/${platform}`;
  const libraries = readdirSync(folder).filter((name) => /^libggml(-base|\.v)/.test(name));
  const flags = [
    `-I${prefix}/include`,
    ...libraries.map((name) => `${folder}/${name}`),
    `-Wl,-rpath,${folder}`,
  ];
  return [
    compileC('test/engines/programs/transfers.c', file(version), ...flags),
    { RIG_BACKENDS: folder },
  ];
}

describe.each([
  ...[6999, 7880].map((build) => [
    `llama.cpp ${build}`,
    compileAgainst(inject(`llama ${build}`), 'transfers', String(build)),
    {},
  ]),
  ...['3.21.1', '3.22.3'].map((version) => [
    `node-llama-cpp ${version}`,
    ...againstNodeLlama(version),
  ]),
])('on the ggml of %s', (_, program, env) => {
  test.each(['blockingSet', 'clearHost', 'memsetTensor', 'copySource'])('%s is seen', (name) => {
    const twin = (which) => underHostfence(['--virtual-devices', '2'], [program, name, which], env);
    expect(twin('racy')).toMatchObject({ status: 66, findings: [inputRace] });
    expect(twin('clean')).toMatchObject(passes(1));
  });
});

// https://github.com/ggml-org/llama.cpp/pull/20463
test('llama.cpp 7880 reuses a graph under pipelining, which is wrong and is found', () => {
  const run = (env) =>
    perplexity(model, ['--virtual-gpu', '--virtual-devices', '2', '--keep-going'], '', {
      engine: inject('llama 7880'),
      env,
    });
  const [reusing, rebuilding] = [run({}), run({ LLAMA_GRAPH_REUSE_DISABLE: '1' })];
  expect(rebuilding).toMatchObject({ status: 0, findings: [], output: expect.any(String) });
  expect(reusing.output).not.toBe(rebuilding.output);
  expect(reusing.findings).toContainEqual(
    expect.objectContaining({
      kind: 'write-after-read',
      earlier: expect.objectContaining({ on: 'Virtual1', access: 'read' }),
      later: expect.objectContaining({ on: 'Virtual0', call: 'ggml_backend_tensor_copy_async' }),
    }),
  );
});

// Both wait after every batch, so a finding would be a false alarm.
describe.each([
  ...['3.21.1', '3.22.3'].map((version) => [
    `node-llama-cpp ${version}`,
    [
      process.execPath,
      'test/engines/programs/node-llama.mjs',
      inject(`node-llama-cpp ${version}`),
      model,
      text,
    ],
    /^\[(\{"confidence":0\.\d+,"token":\d+\},?){8}\]\n$/,
  ]),
  [
    'whisper.cpp',
    [
      `${inject('whisperPrefix')}/bin/whisper-cli`,
      ...['-m', file('whisper.bin', whisperModel()), '-f', file('tone.wav', tone())],
      ...'-t 1 -nf -bs 1 -bo 1 -ps -nt -np'.split(' '),
    ],
    /(\[_extra_token_\d+\]){8}/,
  ],
])('%s', (_, command, output) => {
  test('runs on the virtual device with no finding, and gives the same under every policy', () => {
    const sync = underHostfence(['--inputs', 'sync'], command);
    expect(sync).toMatchObject({ status: 0, stdout: expect.stringMatching(output) });
    for (const inputs of ['direct', 'ring']) {
      expect(underHostfence(['--inputs', inputs], command)).toMatchObject({
        status: 0,
        stdout: sync.stdout,
        findings: [],
        backends: [
          { name: 'Virtual0', graphs: expect.toSatisfy((graphs) => graphs > 8), graphsAhead: 0 },
        ],
      });
    }
  });
});

test.each([
  ['ADDS_A_SLOT', 'its tables have 6, 11, 17 and 15 slots'],
  ['MOVES_A_SLOT', 'the slot of ggml_backend_event_wait has moved'],
])('a fork that %s runs as it would have, and is refused with the reason', (change, reason) => {
  const fork = compileC(
    'test/engines/programs/fork_of_ggml.c',
    file(`lib${change}.so`),
    `-D${change}`,
    '-shared',
    '-fPIC',
  );
  const program = compileAgainstEngine('on_cpu', 'on_cpu', '-Wl,--no-as-needed', fork);
  expect(underHostfence([], [program])).toMatchObject({
    status: 69,
    stdout: '3\n',
    stderr: expect.stringContaining(
      `a layout that hostfence does not know (${reason}); use a build`,
    ),
  });
});

test('of two copies of ggml in one process, the second runs as it would have, and is named', () => {
  const libraries = [prefix, inject('llama 6999')].map((engine, i) =>
    compileAgainst(engine, 'on_cpu', `libcopy${i}.so`, '-shared', '-fPIC'),
  );
  const command = [
    compileC('test/engines/programs/loader.c', file('loader'), '-ldl'),
    '-',
    '-',
    ...libraries,
  ];
  expect(execute(command[0], command.slice(1)).stdout).toBe('3\n3\n');
  expect(underHostfence([], command)).toMatchObject({
    status: 69,
    stdout: '3\n3\n',
    stderr: expect.stringContaining('it loads a second copy of ggml'),
  });
});
