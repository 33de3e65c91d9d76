// Undoing upstream's workaround, on a virtual device that refuses host buffers as CUDA and HIP do.
import { describe, expect, test } from 'vitest';
import { deployedVariables, execute } from '../support/processes.js';
import {
  compileAgainstEngine,
  file,
  perplexity,
  prefix,
  preloaded,
  text,
  underHostfence,
} from './engine.js';
import { denseModel } from './other-models.js';

const model = file('dense.gguf', denseModel());
const run = (kind, ...flags) =>
  perplexity(model, ['--virtual-igpu', ...flags], '', {
    env: { HOSTFENCE_OPTIONS: `virtual_kind=${kind}` },
  });
const { output } = run('integrated', '--inputs', 'sync');
const refuses = { acceptsHostBuffers: false, graphsOnHost: 0, graphsAhead: 0 };

test('without it, the device gets copies and the host never runs ahead', () => {
  expect(run('refusing')).toMatchObject({
    status: 0,
    output,
    backends: [refuses],
    stderr: expect.stringContaining(
      'Virtual0: does not compute on host buffers; the host never ran ahead of it; guards: trap on Virtual_Host\n',
    ),
  });
});

test('with it, the device computes on host buffers, from the ring', () => {
  expect(run('refusing', '--host-compute')).toMatchObject({
    status: 0,
    output,
    findings: [],
    stats: { ringBytes: 2 ** 20 },
    stderr: expect.stringContaining(
      'Virtual0: computes on host buffers (17 of 17 graphs); the host ran ahead of it (14 times); guards: trap on Virtual_Host\n',
    ),
  });
});

test('without the ring, the race would be back', () => {
  expect(run('refusing', '--host-compute', '--inputs', 'direct')).toMatchObject({
    status: 66,
    findings: [{ kind: 'write-after-read', earlier: { on: 'Virtual0' }, later: { on: 'host' } }],
    stderr: expect.stringMatching(
      /Virtual0: computes on host buffers .*; the host ran ahead of it;/,
    ),
  });
});

const changedNothing = ({ stderr }) =>
  stderr.match(/(?<=^hostfence: --host-compute changed nothing).*/gm);

test('a discrete device is left alone', () => {
  expect(run('discrete', '--host-compute')).toMatchObject({
    status: 0,
    output,
    backends: [{ ...refuses, hostComputeUnchanged: 'its build reports it as a discrete GPU' }],
  });
});

describe('it says when it changed nothing, and why', () => {
  const scenarios = compileAgainstEngine('scenarios', 'scenarios');

  test.each([
    ['refusing', null],
    ['integrated', [' on Virtual0: it already computes on host buffers']],
    ['discrete', [' on Virtual0: its build reports it as a discrete GPU']],
  ])('on a device that is %s, in a run and in a deployment', (kind, lines) => {
    const [command, options] = [[scenarios, 'reusedGraph', 'racy'], `virtual_kind=${kind}`];
    const inRun = underHostfence(['--host-compute'], command, { HOSTFENCE_OPTIONS: options });
    const deployed = preloaded(command, `host_compute=1:protect=1:${options}`);
    expect([inRun, deployed].map(changedNothing)).toEqual([lines, lines]);
  });

  test('when the program computes on no pinned memory', () => {
    const env = { HOSTFENCE_OPTIONS: 'virtual_kind=refusing' };
    expect(
      changedNothing(underHostfence(['--host-compute'], [scenarios, 'upload', 'racy'], env)),
    ).toEqual([' on Virtual0: the program gave it no graph that uses pinned memory']);
  });

  test('when there is no GPU', () => {
    const env = { GGML_VK_VISIBLE_DEVICES: '' };
    expect(changedNothing(perplexity(model, ['--host-compute'], '', { env }))).toEqual([
      ': ggml used no GPU',
    ]);
    const deployed = { ...env, ...deployedVariables(file, ['--host-compute']) };
    const args = ['-m', model, '-f', text, ...'-c 128 --chunks 1 -t 1'.split(' ')];
    expect(changedNothing(execute(`${prefix}/bin/llama-perplexity`, args, deployed))).toEqual([
      ': ggml has no GPU',
    ]);
  });
});
