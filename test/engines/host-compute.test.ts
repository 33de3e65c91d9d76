// Undoing upstream's workaround, on a virtual device that refuses host buffers as CUDA and HIP do.
import { expect, test } from 'vitest';
import { file, perplexity } from './engine.js';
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
    stats: { ringBytes: 2 ** 19 },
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

test('a discrete device is left alone', () => {
  expect(run('discrete', '--host-compute')).toMatchObject({
    status: 0,
    output,
    backends: [refuses],
  });
});
