// Small programs on llama.cpp's own ggml. Each is described in programs/scenarios.c.
import { describe, expect, test } from 'vitest';
import { compileC } from '../support/processes.js';
import { compileAgainstEngine, file, passes, preloaded, underHostfence } from './engine.js';

const program = compileAgainstEngine('scenarios', 'scenarios');
const run = (name, twin, flags = [], env = {}) => underHostfence(flags, [program, name, twin], env);
const ring = ['--inputs', 'ring'];

const deviceRead = { on: 'Virtual0', access: 'read' };
const deviceWrite = { on: 'Virtual0', access: 'write' };
const hostWrite = { on: 'host', access: 'write' };
const rawStore = { kind: 'write-after-read', raw: true, earlier: deviceRead, later: hostWrite };

describe.each([
  ['rawStore', 4000, 1111, { ...rawStore, buffer: 'Virtual_Host', guard: 'trap' }],
  ['pageable', 4000, 1111, { ...rawStore, buffer: 'CPU', guard: 'compare' }],
  [
    'view',
    4000,
    1111,
    { ...rawStore, offset: 4, earlier: { ...deviceRead, label: 'input (view)' } },
  ],
  ['reusedGraph', 4000, 1111, rawStore],
  ['outputThread', 10, 1, rawStore],
  [
    'staleEvent',
    11,
    2,
    { ...rawStore, earlier: { ...deviceRead, submit: 2 }, later: { ...hostWrite, waitedFor: 1 } },
  ],
  [
    'hostResult',
    0,
    1,
    {
      kind: 'read-after-write',
      raw: true,
      earlier: deviceWrite,
      later: { on: 'host', access: 'read' },
    },
  ],
  [
    'upload',
    2,
    1,
    { ...rawStore, earlier: { ...deviceRead, call: 'ggml_backend_tensor_set_async' } },
  ],
  [
    'earlyFree',
    1,
    1,
    { kind: 'free-in-flight', earlier: deviceRead, later: { on: 'host', access: 'free' } },
  ],
  [
    'twoStreams',
    0,
    1,
    { kind: 'read-after-write', earlier: deviceWrite, later: { on: 'Virtual0#2', access: 'read' } },
  ],
])('%s', (name, unchecked, right, finding) => {
  test(`gives ${unchecked} unchecked, and stops at a ${finding.kind} checked`, () => {
    expect(run(name, 'racy', [], { SANITIZE: '0' })).toMatchObject(passes(unchecked));
    expect(run(name, 'racy')).toMatchObject({ status: 66, stdout: '', findings: [finding] });
  });

  test(`has a clean twin that gives ${right}`, () => {
    expect(run(name, 'clean')).toMatchObject(passes(right));
  });
});

test('a trapped store is the first frame of its stack', () => {
  expect(run('rawStore', 'racy').findings[0].later.stack[0]).toMatch(/^store \(scenarios\+0x/);
});

test('a compared store names the calls on either side', () => {
  const call = 'ggml_backend_graph_compute_async';
  expect(run('pageable', 'racy').findings[0].later).toMatchObject({ call, after: { call } });
});

test('stores beside a pending range are no race', () => {
  expect(run('besideView', 'racy')).toMatchObject({ ...passes(0), stats: { compareBytes: 4 } });
});

/** The racy store, in a program that has written only the timestamp of a log line. */
const midLine = ['sh', '-c', 'printf "0.00.021 W " >&2; exec "$0" rawStore racy', program];

describe('the ring', () => {
  test('is tested against a device that does replay a stale address', () => {
    expect(run('movedInput', 'clean')).toMatchObject(passes(2));
  });

  // The operand has 4 bytes, and 64 such rows follow it. A slot with room to spare is rounded up.
  const [tight, roomy] = [260, 512];
  const always = (reason) => [{ reason, count: 4 }];

  test.each([
    ['', { waits: 3, ringBytes: 2 * roomy }, []],
    ['ring_depth=4', { waits: 1, ringBytes: 4 * roomy }, []],
    [`ring_depth=4:ring_cap=${2 * tight + 1}`, { waits: 3, ringBytes: 2 * tight }, []],
    ['ring_depth=1', { waits: 4, ringBytes: roomy }, always('one-slot')],
    [`ring_cap=${tight}`, { waits: 4, ringBytes: tight }, always('one-slot')],
    [`ring_cap=${tight - 1}`, { waits: 4, ringBytes: 0 }, always('over-cap')],
    ['virtual_kind=refusing', { waits: 4, ringBytes: 0 }, always('host-refused')],
    ['timing=threaded', { waits: 3, ringBytes: 2 * roomy }, []],
    ['timing=random:5', { waits: 3, ringBytes: 2 * roomy }, []],
  ])('with options %j waits rather than races', (HOSTFENCE_OPTIONS, stats, fallbacks) => {
    const name = HOSTFENCE_OPTIONS.endsWith('refusing') ? 'rawStore' : 'reusedGraph';
    expect(run(name, 'racy', ring, { HOSTFENCE_OPTIONS })).toMatchObject({
      ...passes(1111),
      stats,
      backends: [{ fallbacks, graphsInRing: fallbacks.length > 0 ? 0 : 4 }],
    });
  });

  test('stays on one slot while nothing is pending', () => {
    expect(run('reusedGraph', 'clean', ring)).toMatchObject({
      ...passes(1111),
      stats: { ringBytes: roomy },
    });
  });

  test('closes a run with how often it waited and why, summed over processes', () => {
    const twice = ['sh', '-c', '"$0" hostResult racy; "$0" hostResult racy', program];
    expect(underHostfence(ring, twice)).toMatchObject({
      ...passes('1\n1'),
      backends: [{ graphsInRing: 0, fallbacks: [{ reason: 'shared-result', count: 2 }] }],
      stderr: expect.stringContaining(
        '; the ring waited 2 times because a graph writes host memory that something outside it may read; guards',
      ),
    });
  });

  test.each([
    ['rawStore', '', /^the ring is engaged on Virtual0$/],
    ['hostResult', '', /^the ring waits for Virtual0 when a graph writes host memory/],
    ['downloadedInput', '', /^the ring waits for Virtual0 when a download has yet to fill/],
    ['rawStore', 'ring_cap=0', /^the ring waits for Virtual0 when .* does not fit under ring_cap$/],
    ['rawStore', 'ring_depth=1', /^the ring waits for Virtual0 when there is only one slot/],
    ['upload', 'virtual_kind=discrete', /^Virtual0 does not compute on host buffers, so only its/],
  ])('in a deployment of %s with %j, logs one line that is true', (name, options, line) => {
    const { stderr } = preloaded([program, name, 'racy'], `protect=1:${options}`);
    expect(stderr.match(/(?<=^hostfence: ).*/gm)).toEqual([expect.stringMatching(line)]);
  });

  test('starts a line of its own, though the program has only written the timestamp of one', () => {
    expect(preloaded(midLine, 'protect=1').stderr.split('\n')).toContain(
      'hostfence: the ring is engaged on Virtual0',
    );
  });
});

test('a finding starts a line of its own, though the program left one unfinished', () => {
  expect(underHostfence([], midLine).stderr).toMatch(
    /^0\.00\.021 W \nhostfence: write-after-read /,
  );
});

test('backends on several threads give no false finding, and hide no true one', () => {
  const right = passes('19900\n19900\n19900');
  expect(run('threads', 'clean')).toMatchObject(right);
  expect(run('threads', 'racy', ring)).toMatchObject(right);
  const { status, findings } = run('threads', 'racy', ['--keep-going']);
  expect(status).toBe(66);
  for (const finding of findings)
    expect(finding).toMatchObject({
      kind: 'write-after-read',
      later: hostWrite,
      earlier: { access: 'read', label: 'input' },
    });
  expect(findings.reduce((total, { count }) => total + count, 0)).toBeGreaterThanOrEqual(3 * 199);
});

test('--keep-going lets the program finish, and counts the repeats', () => {
  const expected = { status: 66, stdout: '4000\n', findings: [{ ...rawStore, count: 3 }] };
  expect(run('rawStore', 'racy', ['--keep-going'])).toMatchObject(expected);
});

test('findings in child processes are merged, and outrank a harness that passes', () => {
  const harness = ['sh', '-c', '"$0" rawStore racy; echo $?; "$0" rawStore racy; true', program];
  const expected = { status: 66, stdout: '66\n', findings: [{ ...rawStore, count: 2 }] };
  expect(underHostfence([], harness)).toMatchObject(expected);
});

test('abort_on_error stops the program with SIGABRT', () => {
  const harness = ['sh', '-c', '"$0" rawStore racy; kill -l $?', program];
  const result = underHostfence([], harness, { HOSTFENCE_OPTIONS: 'abort_on_error=1' });
  expect(result).toMatchObject({ status: 66, stdout: 'ABRT\n', findings: [rawStore] });
});

test("a real crash stays a crash, or goes to the program's own handler", () => {
  expect(run('crash', 'clean')).toMatchObject({ signal: 'SIGSEGV', findings: [] });
  expect(run('ownHandler', 'clean')).toMatchObject({ status: 11, findings: [] });
  expect(run('ownHandler', 'racy')).toMatchObject({ status: 66, findings: [rawStore] });
});

test('a ggml that is loaded privately is checked too', () => {
  const library = compileAgainstEngine('scenarios', 'libscenarios.so', '-shared', '-fPIC');
  const loader = compileC('test/engines/programs/loader.c', file('loader'), '-ldl');
  const command = [loader, 'rawStore', 'racy', library];
  expect(underHostfence([], command)).toMatchObject({ status: 66, findings: [rawStore] });
  expect(underHostfence(ring, command)).toMatchObject(passes(1111));
});
