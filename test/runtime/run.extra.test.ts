// The virtual runtime as a program and a user meet it: errors, limits, and `hostfence run`.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { hostfence, root } from '../support/processes.js';
import { file, inputOf, program, runCalls, vendors } from './calls.js';
import { rules, start, twinsOf } from './rules.js';

const run = (flags, command, script = 'say 0', env = {}) =>
  hostfence(['run', ...flags, '--', ...command], env, { input: inputOf(script) });

describe.each(vendors)('%s', (vendor) => {
  const virtual = `--virtual-${vendor}`;
  const printed = (script, options) => runCalls(vendor, `${start}; ${script}`, { options }).printed;

  test.each([
    ['a copy past the end', 'copy 1 2 8190 0 0 4', 'error 1'],
    ['a destroyed stream', 'destroy 1; sync 1', 'error 400'],
    ['a device that is not there', 'use 1', 'error 101'],
    ['a free by the wrong call', 'freeHost 2', 'error 1'],
    ['memory that is registered twice', 'register 4; register 4', 'error 712'],
    [
      'a wait during a capture, and that capture',
      'capture 1; sync 1; end 1',
      'error 900 error 901',
    ],
    [
      'a capture with a branch that is not joined',
      'capture 1; record 1 0; wait 2 0; fill 2 2 0 4 0; end 1',
      'error 904',
    ],
    [
      'the legacy stream while a blocking one is captured',
      'capture 3; fill 0 2 0 4 0; end 3',
      'error 906 error 901',
    ],
    ['a capture of the legacy stream', 'capture 0', 'error 900'],
  ])('it refuses %s', (_, script, errors) => {
    expect(printed(script)).toBe(errors);
  });

  test('a first query fails and a second succeeds, but not for work that is known to be done', () => {
    expect(printed('query 1; fill 1 2 0 4 0; query 1; query 1')).toBe('done pending done');
    expect(printed('fill 1 2 0 4 0; record 1 0; wait 2 0; sync 2; query 1')).toBe('done');
  });

  test('each device has its own carve-out, and a free gives its bytes back', () => {
    const script = 'device 5 60000; device 6 60000; free 5; device 6 60000; use 1; device 7 60000';
    expect(printed(script, 'virtual_carve_out=100K:virtual_count=2')).toBe('error 2');
  });

  test('a wait for one device is none for another', () => {
    const script = (device) => `${start}; copy 1 2 0 0 0 4; use ${device}; syncDevice; store 0 0 2`;
    expect(
      [1, 0].map(
        (device) => runCalls(vendor, script(device), { options: 'virtual_count=2' }).status,
      ),
    ).toEqual([66, 0]);
  });

  test.each([
    ['free 2; copy 1 2 0 0 0 4', 'stream 1', 'write'],
    ['freeHost 0; print 0 0', 'host', 'read'],
    ['free 2; free 2', 'host', 'free'],
    ['reset; print 0 0', 'host', 'read'],
  ])('`%s` is a use after free', (script, on, access) => {
    expect(runCalls(vendor, `${start}; ${script}`).findings).toMatchObject([
      { kind: 'use-after-free', earlier: { access: 'free' }, later: { on, access } },
    ]);
  });

  test('a call that is not implemented stops the run with 69, even under a harness that ignores that', () => {
    const { status, stdout, stderr } = run(
      [virtual],
      ['sh', '-c', `"$0" ${vendor}; true`, program],
      `${start}; array; say 1`,
    );
    expect({ status, stdout }).toEqual({ status: 69, stdout: '' });
    expect(stderr).toMatch(
      new RegExp(`calls was stopped: .* does not implement ${vendor}FreeArray; .*--check-runtime`),
    );
  });

  test('a trace gives the live finding, and a free on a stream is no false alarm in it', () => {
    const statuses = twinsOf(rules['a free on a stream follows only that stream’s work']).map(
      (script) => {
        const live = runCalls(vendor, script, { options: `trace=${file('trace.jsonl')}` });
        const checked = hostfence(['check', '--json', file('trace.jsonl')]);
        expect(JSON.parse(checked.stdout).findings).toEqual(live.findings);
        return checked.status;
      },
    );
    expect(statuses).toEqual([66, 0]);
  });

  test('a run says what it skipped, and its child processes that use no GPU are silent', () => {
    const report = file('run.json');
    const { status, stderr } = run(
      [virtual, '--report', report],
      ['sh', '-c', `ls >/dev/null; "$0" ${vendor}`, program],
      start,
    );
    expect(status).toBe(0);
    expect(stderr).toMatch(
      /^\nhostfence: virtual \w+: 0 kernels skipped, so no value .*\nhostfence: 0 findings in 2 submits.*\n$/,
    );
    expect(JSON.parse(readFileSync(report, 'utf8')).runtimes).toMatchObject([
      { name: vendor.toUpperCase(), virtual: true },
    ]);
  });

  test('a run that checked nothing says why', () => {
    expect(run([virtual], ['true'])).toMatchObject({
      status: 69,
      stderr: expect.stringContaining(`did not use ${vendor.toUpperCase()}`),
    });
    expect(run([virtual], [program, vendor], 'device 0')).toMatchObject({
      status: 69,
      stderr: expect.stringContaining('gave its runtime no work'),
    });
    expect(run(['--check-runtime'], ['true'])).toMatchObject({
      status: 69,
      stderr: expect.stringContaining('-cudart shared'),
    });
    expect(run(['--check-runtime'], [program, vendor], 'device 0')).toMatchObject({
      status: 69,
      stderr: expect.stringContaining('has loaded no runtime'),
    });
  });
});

test('a real call that changes memory and is not followed makes the check incomplete', () => {
  const { stderr } = run(
    ['--virtual-cuda', '--check-runtime'],
    [program, 'cuda'],
    `${start}; flatArray`,
  );
  expect(stderr).toContain('the check is incomplete: cudaMemcpyToArray was ignored');
});

test.each([
  [['--virtual-cuda', '--virtual-hip'], 'choose one'],
  [['--integrated'], 'needs --virtual-cuda or --virtual-hip'],
])('%j is bad usage', (flags, message) => {
  expect(run(flags, ['true'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining(message),
  });
});

test.each(['libcudart.so.12', 'libcudart.so.13'])(
  '--check-runtime finds a %s that the program loads itself',
  (name) => {
    const library = [`${root}build/Release/hostfence-runtime/${name}`];
    const rule = Object.values(rules)[0];
    const [racy, clean] = twinsOf(rule).map((script) =>
      runCalls('cuda', script, { flags: ['--check-runtime'], library }),
    );
    expect(racy).toMatchObject({ status: 66, findings: [rule.finding] });
    expect(clean).toMatchObject({ status: 0, printed: rule.right });
  },
);
