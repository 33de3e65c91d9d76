// A checker that is quadratic needs minutes or gigabytes for each of these.
import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { costlyTrace, raceWithMany } from '../../bench/costly-traces.js';
import { cliPath, execute, scratchFolder } from '../support/processes.js';
import { alloc, jsonLines, read, write } from '../support/traces.js';

const file = scratchFolder();
const times = (count, make) => Array.from({ length: count }, (_, i) => make(i)).flat();
const reportUsage = file(
  'usage.cjs',
  `process.on('exit', () => require('fs').writeFileSync(process.env.USAGE, JSON.stringify(process.resourceUsage())));`,
);

/** The bound is on processor time, which other load does not add to. */
function checkWithinBounds(events, ...flags) {
  const args = ['check', file('trace', jsonLines(events)), '--report', file('report'), ...flags];
  const { status, stderr } = execute(
    process.execPath,
    ['--require', reportUsage, cliPath, ...args],
    { USAGE: file('usage') },
    { maxBuffer: Infinity },
  );
  const { userCPUTime, maxRSS } = JSON.parse(readFileSync(file('usage'), 'utf8'));
  expect(userCPUTime / 1e6).toBeLessThan(15);
  expect(maxRSS / 1024).toBeLessThan(512);
  const { findings } = JSON.parse(readFileSync(file('report'), 'utf8'));
  return { status, findings, lastLine: stderr.trimEnd().split('\n').at(-1) };
}

test.each([
  ['tiles', 10_000, 's0', 'write'],
  ['squares', 60_000, 's0', 'write'],
  ['columns', 60_000, 's0', 'write'],
  ['prefix', 100_000, 'copy', 'write'],
  ['strided prefix', 20_000, 'copy', 'write'],
  ['chain of reads', 40_000, 's0', 'read'],
  ['chain of writes', 40_000, 's0', 'write'],
  ['many streams', 40_000, 's0', 'write'],
  ['label', 30_000, 's', 'read'],
])('%s, %i steps: only a store at the end races', (kind, n, on, access) => {
  const events = [...costlyTrace(kind, n), write('host', { buffer: 'b', size: 1 })];
  const { status, findings } = checkWithinBounds(events);
  expect(status).toBe(66);
  expect(findings.filter(({ later }) => later.line !== events.length)).toEqual([]);
  expect(findings.find(({ earlier }) => earlier.on === on)).toMatchObject({
    ...{ kind: `write-after-${access}`, offset: 0, size: 1, approximate: false },
    ...{ earlier: { access }, later: { on: 'host', access: 'write' } },
  });
});

describe('one access that races with thousands of streams', () => {
  test('has a finding for each, with every repeat counted', () => {
    const { status, findings, lastLine } = checkWithinBounds(raceWithMany(4000, 50));
    expect([status, lastLine]).toEqual([66, 'hostfence: 4000 findings in 4002 events']);
    expect(findings).toMatchObject(
      times(4000, (i) => ({
        ...{ kind: 'write-after-read', count: 50 },
        ...{ earlier: { on: `s${i}` }, later: { on: 'host' } },
      })),
    );
  });

  test('ends the check once the repeats are too many to count', () => {
    const { status, findings, lastLine } = checkWithinBounds(raceWithMany(4000, 4000));
    expect([status, findings.length]).toEqual([66, 4000]);
    expect(lastLine).toMatch(/checking stopped in .*too costly/);
  });
});

test('findings with a very long label end the check, and fit on a page', () => {
  const label = 'x'.repeat(2 ** 20);
  const events = raceWithMany(4000, 100);
  events.at(-1).label = label;
  const { status, findings, lastLine } = checkWithinBounds(events, '--html', file('page'));
  expect([status, findings.length, findings[0].later.label === label]).toEqual([66, 8, true]);
  expect(lastLine).toMatch(/checking stopped in/);
});

test('ranges that only a look at each piece tells apart are refused, but for a few', () => {
  // One is always at a multiple of 5, and the other just before or just after one.
  const events = (repeats) => [
    alloc('p', 2 ** 40),
    write('gpu', { size: 1, stride: 5, count: 2 ** 20 }),
    ...times(repeats, () =>
      read('host', {
        offset: 4,
        size: 1,
        stride: 7,
        count: 2,
        strides: [{ stride: 15, count: 2 ** 18 }],
      }),
    ),
  ];
  expect(checkWithinBounds(events(2))).toMatchObject({ status: 0, findings: [] });
  expect(checkWithinBounds(events(10_000))).toMatchObject({
    status: 2,
    lastLine: expect.stringMatching(/trace:\d+: the trace is too costly to check/),
  });
});

test('events that each follow a different mixture of thousands of streams are refused', () => {
  const order = (op, on, event) => ({ op, on, event });
  const gather = (name, first) => [
    ...times(2000, (i) => {
      const on = `s${2 * i + first}`;
      return [order('record', on, 'e'), order('wait', name, 'e')];
    }),
    order('record', name, name),
  ];
  const events = (mixtures) => [
    alloc(),
    ...times(4000, (i) => read(`s${i}`)),
    ...gather('even', 0),
    ...gather('odd', 1),
    ...times(mixtures, (i) => [order('wait', `m${i}`, 'even'), order('wait', `m${i}`, 'odd')]),
  ];
  expect(checkWithinBounds(events(2000))).toMatchObject({ status: 0, findings: [] });
  expect(checkWithinBounds(events(30_000))).toMatchObject({
    status: 2,
    lastLine: expect.stringMatching(/trace:\d+: the order among .* takes over 256 MiB/),
  });
});
