import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { allRaces } from '../support/oracle.js';
import { checkTrace } from '../support/traces.js';

const text = readFileSync(new URL('traces/cases.jsonl', import.meta.url), 'utf8');
const cases = text
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));

/** The races that the all-pairs oracle sees, as `KIND EARLIER LATER` with line numbers. */
function racesOf(trace) {
  const buffers = new Map();
  const streams = [...new Set(trace.flatMap(({ on }) => (on && on !== 'host' ? on : [])))];
  const touch = (step, { buffer: name, offset = 0, size }) => {
    const buffer = buffers.get(name);
    return { ...step, buffer, range: { offset, size: size ?? buffer.size - offset, strides: [] } };
  };
  const steps = trace.flatMap((event, i) => {
    const { op, on = 'host', reads = [], writes = [], stream } = event;
    const step = { op, on, event: event.event, line: i + 1 };
    if (op === 'alloc') buffers.set(event.buffer, event);
    if (op === 'free') return touch(step, event);
    if (op === 'record' || op === 'wait') return step;
    const synced = op !== 'sync' ? [] : stream ? [stream] : streams;
    return [
      ...synced.flatMap((each) => [
        { op: 'record', on: each, event },
        { op: 'wait', on, event },
      ]),
      ...reads.map((range) => touch({ ...step, mode: 'read' }, range)),
      ...writes.map((range) => touch({ ...step, mode: 'write' }, range)),
    ];
  });
  return allRaces(steps).map(
    ({ kind, earlier, later }) => `${kind} ${steps[earlier].line} ${steps[later].line}`,
  );
}

test('there are 130 cases', () => expect(cases).toHaveLength(130));

test.each(cases)('$name is $verdict, as in $source', async ({ trace, verdict }) => {
  const { findings, events } = await checkTrace(trace);
  expect([events, findings.length > 0 ? 'race' : 'clean']).toEqual([trace.length, verdict]);
  const races = racesOf(trace);
  const found = findings.map(({ kind, earlier, later }) => `${kind} ${earlier.line} ${later.line}`);
  expect(races).toEqual(expect.arrayContaining(found));
  expect(found[0]?.split(' ')[2]).toBe(races[0]?.split(' ')[2]);
});
