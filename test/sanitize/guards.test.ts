import { describe, expect, test, vi } from 'vitest';
import { RaceError, Sanitizer, Scheduler } from '../../src/index.js';
import { accumulator, checkedDevice, thrownBy } from '../support/devices.js';

/** A raw view of 16 KiB whose bytes 100 to 200 a queued copy reads, or writes. */
function pending(mode, options) {
  const device = checkedDevice(options);
  const stream = device.createStream();
  const pinned = device.allocate('pinned', 16384, 'staging');
  const other = device.allocate('device', 100);
  const bytes = pinned.map();
  if (mode === 'read') stream.copy(pinned, other, { fromOffset: 100, size: 100 });
  else stream.copy(other, pinned, { toOffset: 100 });
  return { device, stream, pinned, bytes, claim: () => device.sanitizer.claimFindings() };
}

describe.each(['trap', 'compare'])('the %s guard', (guard) => {
  test('throws from the call after a raw store, and names the calls on either side', () => {
    const { stream, bytes, claim } = pending('read', { guard });
    bytes[150] = 1;
    const error = thrownBy(() => stream.record());
    expect(error).toBeInstanceOf(RaceError);
    expect(error.message).toMatch(
      /raw write on the host, after Stream.copy:[\s\S]*and before Stream.record:/,
    );
    expect(claim()).toMatchObject([
      {
        kind: 'write-after-read',
        offset: 150,
        size: 1,
        guard,
        raw: true,
        earlier: { on: 'Virtual0', access: 'read', label: 'staging' },
        later: {
          on: 'host',
          access: 'write',
          call: 'Stream.record',
          after: { call: 'Stream.copy' },
        },
      },
    ]);
  });

  test('allows that store after a wait', async () => {
    const { stream, bytes, claim } = pending('read', { guard });
    await stream.synchronize();
    bytes[150] = 1;
    expect(claim()).toEqual([]);
  });

  test('allows loads of the range, and stores beside it', () => {
    const { bytes, claim } = pending('read', { guard });
    for (const offset of [99, 200, 8192]) bytes[offset] = bytes[150] + 1;
    expect(claim()).toEqual([]);
    expect(bytes[99]).toBe(1);
  });

  test('counts one long store as one finding, and sees the next one too', () => {
    const { bytes, claim } = pending('read', { guard });
    for (const count of [1, 2]) {
      bytes.subarray(100).set(Array(9000).fill(count));
      expect(claim()).toMatchObject([{ kind: 'write-after-read', guard }]);
    }
  });

  test('does not report a declared race a second time', () => {
    const { pinned, claim } = pending('read', { guard, keepGoing: true });
    pinned.write((bytes) => bytes.fill(1));
    expect(claim()).toMatchObject([{ kind: 'write-after-read', raw: false, count: 1, guard }]);
  });

  test('catches a plain typed array written under a compute', async () => {
    const device = checkedDevice({ guard });
    const scheduler = new Scheduler(device);
    const { input, total, graph } = accumulator(scheduler);
    const elements = await input.map();
    elements.set([1, 2]);
    await scheduler.compute(graph);
    elements.set([10, 20]);
    await expect(scheduler.compute(graph)).rejects.toThrow(RaceError);
    expect(device.sanitizer.claimFindings()).toMatchObject([
      { kind: 'write-after-read', earlier: { label: 'x', op: 'add' }, later: { on: 'host' } },
    ]);
    expect([...(await scheduler.read(total))]).toEqual([10, 20]);
  });

  test('allows that once the tensor is safe to write', async () => {
    const scheduler = new Scheduler(checkedDevice({ guard }));
    const { input, total, graph } = accumulator(scheduler);
    const elements = await input.map();
    for (const chunk of [
      [1, 2],
      [10, 20],
    ]) {
      await input.whenSafeToWrite();
      elements.set(chunk);
      await scheduler.compute(graph);
    }
    expect([...(await scheduler.read(total))]).toEqual([11, 22]);
  });
});

describe('the trap guard alone', () => {
  test.each([
    ['read-after-write', 'write', 'read', (bytes) => bytes[150]],
    ['write-after-write', 'write', 'write', (bytes) => bytes.fill(1, 150, 151)],
    ['write-after-read', 'read', 'write', (bytes) => bytes.fill(0, 150, 151)],
  ])('sees a %s that changes nothing comparable', async (kind, earlier, later, touch) => {
    const { stream, bytes, claim } = pending(earlier);
    expect(touch(bytes)).toBeDefined();
    expect(claim()).toMatchObject([
      {
        kind,
        offset: 150,
        guard: 'trap',
        earlier: { on: 'Virtual0', access: earlier },
        later: { on: 'host', access: later },
      },
    ]);
    await stream.synchronize();
    touch(bytes);
    expect(claim()).toEqual([]);
  });

  test.each([
    ['store', 'read', 'write-after-read', (bytes, at) => bytes.fill(0, at, at + 1)],
    ['load', 'write', 'read-after-write', (bytes, at) => bytes[at]],
  ])('sees a racy %s that follows an innocent one on its page', (_, earlier, kind, touch) => {
    const { bytes, claim } = pending(earlier);
    touch(bytes, 0);
    expect(claim()).toEqual([]);
    expect([touch(bytes, 1), touch(bytes, 150)]).not.toContain(undefined);
    expect(claim()).toMatchObject([
      { kind, guard: 'trap', offset: 150, earlier: { on: 'Virtual0' }, later: { on: 'host' } },
    ]);
  });

  test('sees a raw view used after its buffer is freed', async () => {
    const { stream, pinned, bytes, claim } = pending('read');
    await stream.synchronize();
    bytes[5] = 7;
    pinned.free();
    expect(claim()).toEqual([]);
    expect(bytes[5]).toBe(7);
    expect(claim()).toMatchObject([
      {
        kind: 'use-after-free',
        earlier: { access: 'free' },
        later: { on: 'host', access: 'read' },
      },
    ]);
  });
});

test.each([
  ['trap', 'write', { trapBytes: 100, compareBytes: 0, unguardedBytes: 0 }],
  ['compare', 'read', { trapBytes: 0, compareBytes: 100, unguardedBytes: 0 }],
  ['compare', 'write', { trapBytes: 0, compareBytes: 0, unguardedBytes: 100 }],
  ['none', 'read', { trapBytes: 0, compareBytes: 0, unguardedBytes: 100 }],
])('the report says what %s covers of a pending %s', (guard, mode, stats) => {
  expect(pending(mode, { guard }).device.sanitizer.report().stats).toMatchObject(stats);
});

test('buffers past the limit of the trap guard are compared instead', () => {
  const others = checkedDevice();
  for (let i = 0; i < 8192; i++) others.allocate('pinned', 1);
  const { bytes, claim } = pending('read');
  bytes[150] = 1;
  expect(claim()).toMatchObject([
    {
      kind: 'write-after-read',
      guard: 'compare',
      earlier: { on: 'Virtual0' },
      later: { on: 'host' },
    },
  ]);
});

test.each([
  [
    150,
    [{ kind: 'write-after-read', guard: 'compare', approximate: true, offset: 100, size: 100 }],
  ],
  [200, []],
])('bytes past compare_limit are hashed: a store at %i', (offset, findings) => {
  vi.stubEnv('HOSTFENCE_OPTIONS', 'compare_limit=30');
  const { device, bytes, claim } = pending('read', { guard: 'compare' });
  vi.unstubAllEnvs();
  bytes[offset] = 1;
  const sides = { earlier: { on: 'Virtual0' }, later: { on: 'host' } };
  expect(claim()).toMatchObject(findings.map((finding) => ({ ...finding, ...sides })));
  expect(device.sanitizer.report().stats).toMatchObject({ compareBytes: 100, unguardedBytes: 0 });
});

describe("an array of the caller's own", () => {
  function watched() {
    const sanitizer = new Sanitizer();
    const array = new Float32Array(new ArrayBuffer(64), 16, 8);
    const buffer = sanitizer.buffer('mine', array);
    const stream = sanitizer.stream('gpu');
    stream.access({ reads: [{ buffer }] });
    return { sanitizer, array, stream, buffer };
  }

  test('is compared until the wait, and no longer', () => {
    const { sanitizer, array, stream } = watched();
    array.set([1, 2, 3], 2);
    expect(() => sanitizer.host.wait(stream.record())).toThrow(RaceError);
    expect(sanitizer.claimFindings()).toMatchObject([
      {
        kind: 'write-after-read',
        guard: 'compare',
        offset: 10,
        size: 10,
        earlier: { on: 'gpu' },
        later: { on: 'host' },
      },
    ]);
    array.fill(9);
    expect(sanitizer.claimFindings()).toEqual([]);
  });

  test('may be transferred away while it is watched', () => {
    const { sanitizer, array } = watched();
    new Uint8Array(structuredClone(array.buffer, { transfer: [array.buffer] })).fill(1);
    expect(sanitizer.claimFindings()).toEqual([]);
  });
});
