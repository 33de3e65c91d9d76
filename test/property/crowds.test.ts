// The oracle again, on traces that are large enough for shared clocks and deep indexes.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { allRaces } from '../support/oracle.js';
import { checkProperty } from '../support/property.js';
import { alloc, checkTrace } from '../support/traces.js';

const bufferSize = 4096;
const mode = fc.constantFrom('read', 'write');

/** `idle` streams come first, so that the numbers of the others straddle the nodes of a clock. */
async function expectAgreement(steps, idle = 0) {
  const events = steps.map(({ op, on, event, mode, range }, at) =>
    op === 'access'
      ? { op, on, label: String(at), [`${mode}s`]: [{ buffer: 'p', ...range }] }
      : { op, on, event },
  );
  const unused = Array.from({ length: idle }, (_, i) => ({ op: 'sync', stream: `idle${i}` }));
  const { findings } = await checkTrace([alloc('p', bufferSize), ...unused, ...events]);
  const latest = new Map(
    allRaces(steps, bufferSize).map((race) => [`${race.later} ${race.on} ${race.mode}`, race]),
  );
  const lineOf = (later, earlier, { kind, offset, size }) =>
    `${later} after ${earlier}: ${kind} ${offset}+${size}`;
  expect(findings.map((f) => lineOf(f.later.label, f.earlier.label, f)).sort()).toEqual(
    [...latest.values()].map((race) => lineOf(race.later, race.earlier, race)).sort(),
  );
  return findings.length;
}

test('the checker agrees with the oracle on work that is handed among 50 streams', async () => {
  const turn = fc.record({
    stream: fc.nat(49),
    // Mostly the latest events, which makes long chains.
    ages: fc.array(fc.oneof(fc.constant(1), fc.integer({ min: 1, max: 40 })), {
      minLength: 1,
      maxLength: 2,
    }),
    hostAge: fc.option(fc.integer({ min: 20, max: 60 }), { freq: 2 }),
    mode,
    offset: fc.nat(5),
  });
  const turns = fc.array(turn, { minLength: 90, maxLength: 110 });
  let races = 0;
  await checkProperty(
    15,
    fc.asyncProperty(turns, fc.constantFrom(0, 490), async (all, idle) => {
      const steps = all.flatMap(({ stream, ages, hostAge, mode, offset }, i) => {
        const on = `s${(stream + 7 * i) % 50}`;
        return [
          ...(hostAge && i % 16 === 0 ? [{ op: 'wait', on: 'host', event: i - hostAge }] : []),
          ...ages.map((age) => ({ op: 'wait', on, event: i - age })),
          { op: 'access', on, mode, range: { offset, size: 1, strides: [] } },
          { op: 'record', on, event: i },
        ];
      });
      races += await expectAgreement(steps, idle);
    }),
  );
  expect(races).toBeGreaterThan(50);
});

test('it agrees on rows, columns and tiles of a matrix, among other strides', async () => {
  const stride = fc.record({
    stride: fc.oneof(fc.constantFrom(48, 48, 96, 480), fc.integer({ min: 2, max: 60 })),
    count: fc.integer({ min: 2, max: 4 }),
  });
  const range = fc.record({
    offset: fc.nat(600),
    size: fc.oneof(fc.integer({ min: 1, max: 3 }), fc.integer({ min: 1, max: 50 })),
    strides: fc.array(stride, { maxLength: 2 }),
  });
  const on = fc.constantFrom('s1', 's1', 's1', 's2', 'host');
  const step = fc.oneof(
    { weight: 30, arbitrary: fc.record({ op: fc.constant('access'), on, mode, range }) },
    fc.record({ op: fc.constant('record'), on: fc.constant('s1'), event: fc.nat(1) }),
    fc.record({ op: fc.constant('wait'), on, event: fc.nat(1) }),
  );
  let races = 0;
  await checkProperty(
    25,
    fc.asyncProperty(fc.array(step, { minLength: 80, maxLength: 100 }), async (steps) => {
      races += await expectAgreement(steps);
    }),
  );
  expect(races).toBeGreaterThan(100);
});
