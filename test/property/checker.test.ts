import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Sanitizer } from '../../src/index.js';
import { allRaces } from '../support/oracle.js';
import { checkProperty } from '../support/property.js';

const bufferSize = 160;
const streamNames = ['s1', 's2', 's3'];
const stream = fc.constantFrom(...streamNames);
const actor = fc.constantFrom('host', ...streamNames);
const event = fc.nat(2);
const buffer = fc.nat(1);

const endOf = ({ offset, size, strides }) =>
  strides.reduce((end, { stride, count }) => end + stride * Math.max(0, count - 1), offset + size);
const stride = fc.record({ stride: fc.nat(24), count: fc.constantFrom(0, 1, 2, 2, 3, 3, 4) });
const range = fc.oneof(
  // Repeats of one range are what the checker folds together.
  fc.constantFrom(0, 8, 16).map((offset) => ({ offset, size: 16, strides: [] })),
  fc.record({ offset: fc.nat(60), size: fc.nat(100), strides: fc.constant([]) }),
  fc
    .record({ offset: fc.nat(30), size: fc.nat(5), strides: fc.array(stride, { maxLength: 4 }) })
    .filter((candidate) => endOf(candidate) <= bufferSize),
);

const step = (weight, op, fields) => ({
  weight,
  arbitrary: fc.record({ op: fc.constant(op), ...fields }),
});
const traces = fc.array(
  fc.oneof(
    step(24, 'access', { on: actor, buffer, mode: fc.constantFrom('read', 'write'), range }),
    step(12, 'record', { on: stream, event }),
    step(12, 'wait', { on: actor, event }),
    step(1, 'free', { on: fc.constant('host'), buffer }),
  ),
  { maxLength: 50, size: 'max' },
);

function checkerRaces(trace) {
  const sanitizer = new Sanitizer({ keepGoing: true });
  const buffers = [0, 1].map((i) => sanitizer.buffer(`b${i}`, bufferSize));
  const actors = Object.fromEntries(streamNames.map((name) => [name, sanitizer.stream(name)]));
  actors.host = sanitizer.host;
  const events = [];
  const firstFree = (id) => trace.findIndex((other) => other.op === 'free' && other.buffer === id);

  return trace.flatMap(({ op, on, ...rest }, at) => {
    if (op === 'record') events[rest.event] = actors[on].record();
    if (op === 'wait' && events[rest.event]) actors[on].wait(events[rest.event]);
    if (op === 'free') buffers[rest.buffer].free();
    if (op === 'access') {
      const part = { buffer: buffers[rest.buffer], ...rest.range };
      actors[on].access({ label: String(at), [`${rest.mode}s`]: [part] });
    }
    return sanitizer.claimFindings().map(({ kind, earlier, later, offset, size }) => {
      expect([later.on, later.access]).toEqual([on, rest.mode ?? 'free']);
      const earlierAt = earlier.access === 'free' ? firstFree(rest.buffer) : Number(earlier.label);
      return {
        later: at,
        kind,
        earlier: earlierAt,
        on: earlier.on,
        mode: earlier.access,
        offset,
        size,
      };
    });
  });
}

const inOrder = (races) => races.toSorted((a, b) => a.later - b.later || a.earlier - b.earlier);

test('the checker agrees with the all-pairs oracle on kinds, sides and ranges', () => {
  const kinds = new Set();
  let cleanTraces = 0;
  checkProperty(
    600,
    fc.property(traces, (trace) => {
      // Of one stream's racing reads, or writes, the checker names the latest.
      const latest = new Map(
        allRaces(trace, bufferSize).map((race) => [`${race.later} ${race.on} ${race.mode}`, race]),
      );
      expect(inOrder(checkerRaces(trace))).toEqual(inOrder([...latest.values()]));
      for (const { kind } of latest.values()) kinds.add(kind);
      if (latest.size === 0 && trace.length > 5) cleanTraces += 1;
    }),
  );
  expect(kinds.size).toBe(5);
  expect(cleanTraces).toBeGreaterThan(10);
});

// Past a few pending ranges of one stream in one buffer, the checker moves them into an index.
const mode = fc.constantFrom('read', 'write');
const bursts = fc.array(
  fc.oneof(
    step(30, 'access', { on: fc.constant('s1'), buffer: fc.constant(0), mode, range }),
    step(6, 'access', { on: actor, buffer: fc.constant(0), mode, range }),
    step(2, 'record', { on: stream, event }),
    step(2, 'wait', { on: actor, event }),
  ),
  { minLength: 60, maxLength: 120 },
);

test('it also agrees when one stream runs far ahead', () => {
  checkProperty(
    100,
    fc.property(bursts, (trace) => {
      const latest = new Map(
        allRaces(trace, bufferSize).map((race) => [`${race.later} ${race.on} ${race.mode}`, race]),
      );
      expect(inOrder(checkerRaces(trace))).toEqual(inOrder([...latest.values()]));
    }),
  );
});
