// The guards follow each submit and wait in place. A model that starts afresh for every byte is the
// second opinion.
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { Sanitizer } from '../../src/index.js';
import { checkProperty } from '../support/property.js';

const size = 48;
const stream = fc.nat(2);
const work = fc.record({
  op: fc.constantFrom('reads', 'reads', 'reads', 'writes'),
  stream,
  offset: fc.nat(23),
  size: fc.integer({ min: 1, max: 12 }),
  count: fc.integer({ min: 1, max: 2 }),
});
const wait = fc.record({ op: fc.constant('wait'), stream, back: fc.nat(3) });
const steps = fc.array(fc.oneof(work, work, wait), { minLength: 4, maxLength: 24 });
const bytesOf = ({ offset, size, count }) =>
  Array.from({ length: size * count }, (_, i) => offset + (i % size) + 12 * Math.floor(i / size));

function sanitizerWith(options) {
  vi.stubEnv('HOSTFENCE_OPTIONS', options);
  const sanitizer = new Sanitizer({ keepGoing: true });
  vi.unstubAllEnvs();
  return sanitizer;
}

/** Makes one raw store between `before` and `after`. Gives what was found, and what should be. */
function play(sanitizer, before, offset, after) {
  const memory = new Uint8Array(size);
  const buffer = sanitizer.buffer('memory', memory);
  const streams = [0, 1, 2].map((i) => sanitizer.stream(`s${i}`));
  const pending = streams.map(() => []);
  const users = (byte, op) =>
    [0, 1, 2].filter((i) => pending[i].some((one) => one.op === op && bytesOf(one).includes(byte)));
  const isWatched = (byte) => users(byte, 'reads').length > 0 && users(byte, 'writes').length === 0;
  let mostWatched = 0;
  const take = (step) => {
    const [on, own] = [streams[step.stream], pending[step.stream]];
    if (step.op === 'wait') {
      const done = own.splice(0, Math.max(0, own.length - step.back));
      if (done.length > 0) sanitizer.host.wait(done.at(-1).event);
    } else {
      const strides = [{ stride: 12, count: step.count }];
      on.access({ [step.op]: [{ buffer, offset: step.offset, size: step.size, strides }] });
      own.push({ ...step, event: on.record() });
    }
    mostWatched = Math.max(mostWatched, [...memory.keys()].filter(isWatched).length);
  };

  before.forEach(take);
  const readers = isWatched(offset) ? users(offset, 'reads').map((i) => `s${i}`) : [];
  memory[offset] = 1;
  after.forEach(take);
  for (const i of streams.keys()) take({ op: 'wait', stream: i, back: 0 });
  memory.fill(2);
  return { found: sanitizer.claimFindings().filter(({ raw }) => raw), readers, mostWatched };
}

function expectFound({ found, readers }, offset) {
  expect(found.length > 0).toBe(readers.length > 0);
  expect(found.map(({ earlier }) => earlier.on)).toEqual(expect.arrayContaining(readers));
  for (const finding of found) {
    expect(finding).toMatchObject({
      ...{ kind: 'write-after-read', guard: 'compare' },
      ...{ earlier: { access: 'read' }, later: { on: 'host', access: 'write' } },
    });
    if (finding.approximate) continue;
    expect([finding.offset, finding.size]).toEqual([offset, 1]);
    expect(readers).toContain(finding.earlier.on);
  }
}

test.each([
  ['copies', '256M', [false]],
  ['hashes', '0', [true]],
  ['has room to copy a part', '10', [false, true]],
])('a guard that %s finds a store just when it races', async (_, limit, approximate) => {
  const seen = new Set();
  await checkProperty(
    120,
    fc.property(steps, fc.nat(size - 1), steps, (before, offset, after) => {
      const sanitizer = sanitizerWith(`compare_limit=${limit}`);
      const result = play(sanitizer, before, offset, after);
      expectFound(result, offset);
      expect(sanitizer.report().stats.compareBytes).toBe(result.mostWatched);
      for (const finding of result.found) seen.add(finding.approximate);
    }),
  );
  expect([...seen].sort()).toEqual(approximate);
});

test('a guard with too much to compare at every call still finds it', async () => {
  let late = 0;
  await checkProperty(
    100,
    fc.property(steps, fc.nat(size - 1), steps, (before, offset, after) => {
      const sanitizer = sanitizerWith('compare_limit=4K');
      const ballast = sanitizer.buffer('ballast', new Uint8Array(2 ** 21));
      const idle = sanitizer.stream('idle');
      idle.access({ reads: [{ buffer: ballast }] });
      // These calls use up the allowance that a sanitizer starts with.
      for (let i = 0; i < 40; i++) idle.access({});
      const result = play(sanitizer, before, offset, after);
      expectFound(result, offset);
      late += result.found.filter(({ approximate }) => approximate).length;
    }),
  );
  expect(late).toBeGreaterThan(0);
});
