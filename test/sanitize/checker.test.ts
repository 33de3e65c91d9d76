import { describe, expect, test } from 'vitest';
import { addon } from '../../src/addon.js';
import { RaceError, Sanitizer, UsageError } from '../../src/index.js';
import { thrownBy } from '../support/devices.js';

function setUp(size = 64, options = {}) {
  const sanitizer = new Sanitizer(options);
  const [s1, s2] = [sanitizer.stream('s1'), sanitizer.stream('s2')];
  return { sanitizer, host: sanitizer.host, s1, s2, buffer: sanitizer.buffer('p', size) };
}

function findingOf(sanitizer, action) {
  const error = thrownBy(action);
  expect(error).toBeInstanceOf(RaceError);
  expect(sanitizer.claimFindings()[0]).toEqual(error.finding);
  return error.finding;
}

describe.each([
  ['write-after-read', 'read', 'write'],
  ['read-after-write', 'write', 'read'],
  ['write-after-write', 'write', 'write'],
  ['free-in-flight', 'read', 'free'],
])('%s', (kind, earlier, later) => {
  function race(waits) {
    const { sanitizer, host, s1, buffer } = setUp();
    s1.access({ label: 'first', [`${earlier}s`]: [{ buffer, offset: 8, size: 16 }] });
    if (waits) host.wait(s1.record());
    const act = () =>
      later === 'free' ? buffer.free() : host.access({ [`${later}s`]: [{ buffer }] });
    return { sanitizer, act };
  }

  test('names both sides and the overlap', () => {
    const { sanitizer, act } = race(false);
    expect(findingOf(sanitizer, act)).toMatchObject({
      kind,
      buffer: 'p',
      offset: 8,
      size: 16,
      approximate: false,
      earlier: { on: 's1', access: earlier, label: 'first', submit: 1 },
      later: { on: 'host', access: later, waitedFor: 0 },
    });
  });

  test('is gone after a wait', () => {
    const { sanitizer, act } = race(true);
    act();
    expect(sanitizer.report().findings).toEqual([]);
  });
});

test('a use after free names the free, and the same use before it is clean', () => {
  const { sanitizer, host, s1, buffer } = setUp();
  const use = () => s1.access({ reads: [{ buffer }] });
  use();
  host.wait(s1.record());
  buffer.free();
  expect(findingOf(sanitizer, use)).toMatchObject({
    kind: 'use-after-free',
    earlier: { on: 'host', access: 'free' },
    later: { on: 's1', access: 'read' },
  });
});

test('every pending reader is remembered, not only the last', () => {
  const { sanitizer, host, s1, s2, buffer } = setUp();
  for (const stream of [s1, s2]) stream.access({ reads: [{ buffer }] });
  host.wait(s2.record());
  const write = () => host.access({ writes: [{ buffer }] });
  expect(findingOf(sanitizer, write)).toMatchObject({
    kind: 'write-after-read',
    earlier: { on: 's1' },
    later: { on: 'host' },
  });
  host.wait(s1.record());
  expect(write).not.toThrow();
});

test('an access that threw counts as never made', () => {
  const { sanitizer, host, s1, s2, buffer } = setUp();
  s1.access({ reads: [{ buffer }] });
  findingOf(sanitizer, () => s2.access({ writes: [{ buffer }] }));
  expect(() => host.access({ reads: [{ buffer }] })).not.toThrow();
});

test('closing a stream is no wait', () => {
  const { sanitizer, host, s1, buffer } = setUp();
  s1.access({ writes: [{ buffer }] });
  const event = s1.record();
  s1.close();
  const read = () => host.access({ reads: [{ buffer }] });
  expect(findingOf(sanitizer, read)).toMatchObject({
    kind: 'read-after-write',
    earlier: { on: 's1' },
    later: { on: 'host' },
  });
  host.wait(event);
  expect(read).not.toThrow();
  expect(() => s1.record()).toThrow(UsageError);
});

test.each([
  [2 ** 20, false],
  [2 ** 20 + 1, true],
])('with %i pieces, a gap counts as touched: %s', (count, approximate) => {
  const { sanitizer, host, s1, buffer } = setUp(2 ** 22, { keepGoing: true });
  s1.access({ reads: [{ buffer, size: 1, strides: [{ stride: 2, count }] }] });
  host.access({ writes: [{ buffer, offset: 1, size: 1 }] });
  const expected = approximate ? [{ kind: 'write-after-read', approximate }] : [];
  expect(sanitizer.claimFindings()).toMatchObject(expected);
});

test('it holds one record for each distinct pending range, and none after a wait', () => {
  const { sanitizer, host, s1, buffer } = setUp();
  const held = () => addon().pendingRanges(sanitizer.session.handle);
  for (let i = 0; i < 1000; i++) s1.access({ reads: [{ buffer, offset: i % 4, size: 8 }] });
  expect(held()).toBe(4);
  host.wait(s1.record());
  expect(held()).toBe(0);
});

test.each([false, true])('a read is remembered past 100,000 others (waited for: %s)', (waits) => {
  const { sanitizer, host, s1, buffer } = setUp(64, { keepGoing: true });
  s1.access({ label: 'oldest', reads: [{ buffer, offset: 63, size: 1 }] });
  const event = s1.record();
  const reads = Array.from({ length: 5000 }, (_, i) => ({ buffer, offset: i % 50, size: 1 }));
  for (let i = 0; i < 20; i++) s1.access({ label: `round ${i}`, reads });
  if (waits) host.wait(event);
  for (const offset of [7, 63]) host.access({ writes: [{ buffer, offset, size: 1 }] });
  expect(sanitizer.claimFindings()).toMatchObject(
    (waits ? ['round 19'] : ['round 19', 'oldest']).map((label) => ({
      kind: 'write-after-read',
      earlier: { on: 's1', label },
      later: { on: 'host' },
    })),
  );
});

test('thousands of buffers and streams are told apart, while others come and go', () => {
  const { sanitizer, host } = setUp(64, { keepGoing: true });
  const pairs = Array.from({ length: 1500 }, (_, i) => {
    const [stream, buffer] = [sanitizer.stream(`s-${i}`), sanitizer.buffer(`b-${i}`, 8)];
    stream.access({ reads: [{ buffer }] });
    return { stream, buffer };
  });
  const [racy, waited, gone] = [0, 1, 2].map((rest) => pairs.filter((_, i) => i % 3 === rest));
  for (const { stream } of [...waited, ...gone]) host.wait(stream.record());
  for (const { stream, buffer } of gone) {
    stream.close();
    buffer.free();
  }
  for (const { buffer } of [...racy, ...waited]) host.access({ writes: [{ buffer }] });
  expect(sanitizer.claimFindings()).toMatchObject(
    racy.map((_, i) => ({
      kind: 'write-after-read',
      buffer: `b-${3 * i}`,
      earlier: { on: `s-${3 * i}` },
      later: { on: 'host' },
    })),
  );
});

test('a chain of waits through hundreds of streams orders its two ends', () => {
  const { sanitizer, host, s1, buffer } = setUp();
  s1.access({ writes: [{ buffer }] });
  let event = s1.record();
  for (let i = 0; i < 300; i++) {
    const next = sanitizer.stream(`link${i}`);
    next.wait(event);
    next.access({ writes: [{ buffer }] });
    event = next.record();
    next.close();
  }
  host.wait(event);
  buffer.free();
  expect(sanitizer.report()).toMatchObject({ findings: [], stats: { submits: 301, waits: 1 } });
});

test.each([
  [{ offset: 60, size: 5 }, /outside buffer 'p' of 64 bytes/],
  [{ size: 1, strides: [{ stride: 2 ** 52, count: 2 ** 52 }] }, /past 2\^63/],
  [{ size: 1, strides: Array(5).fill({ stride: 2, count: 2 }) }, /at most 4 strides/],
  [{ offset: -1 }, /offset must be a whole number/],
  [{ length: 4 }, /not 'length'/],
])('the range %j is refused', (range, message) => {
  const { s1, buffer } = setUp();
  const error = thrownBy(() => s1.access({ reads: [{ buffer, ...range }] }));
  expect(error).toBeInstanceOf(UsageError);
  expect(error.message).toMatch(message);
});

test('the text report shows both stacks, the order and the fix, with names kept as text', () => {
  const { sanitizer, host, s1, buffer } = setUp();
  const label = 'a"b\\\n\u001b[31m\u009bé';
  s1.access({ reads: [{ buffer }] });
  host.wait(s1.record());
  const submitChunk = () => s1.access({ label, op: 'get_rows', reads: [{ buffer }] });
  const writeChunk = () => host.access({ label: 'next', writes: [{ buffer, size: 4 }] });
  submitChunk();
  const { message } = thrownBy(writeChunk);

  expect(message).toMatch(
    /^write-after-read on p, bytes \[0, 4\)\n {2}Later: write of 'next' on the host/,
  );
  expect(message).toMatch(
    /#0 writeChunk .*checker\.test\.ts:\d+[\s\S]*Earlier:.*\n +#0 submitChunk /,
  );
  expect(message).toContain(`read of 'a"b\\\\x0a\\x1b[31m\\x9bé' by get_rows on s1`);
  expect(message).toContain(
    'the read is in submit 2 of s1, and the host had waited for submit 1 only',
  );
  expect(message).toContain('make the host wait for an event recorded on s1 after submit 2');
  expect(message).not.toContain('src/sanitize');
  expect(sanitizer.claimFindings()[0].earlier.label).toBe(label);
});
