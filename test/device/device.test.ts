import { describe, expect, test } from 'vitest';
import {
  DisposedError,
  NoDeviceError,
  OutOfMemoryError,
  openDevice,
  RaceError,
  UsageError,
} from '../../src/index.js';
import { checkedDevice, uncheckedDevice } from '../support/devices.js';

/** Unchecked, so that a test can look at what has physically run. */
function marks(timing) {
  const device = uncheckedDevice({ timing });
  const one = device.allocate('pinned', 1);
  one.map().fill(1);
  const flags = device.allocate('pinned', 4);
  const mark = (stream, toOffset) => stream.copy(one, flags, { toOffset });
  return {
    streams: [0, 1, 2].map(() => device.createStream()),
    mark,
    ran: () => flags.map().join(''),
  };
}

describe('late timing', () => {
  test('runs what a wait needs, through other streams, and no more', async () => {
    const {
      streams: [a, b, c],
      mark,
      ran,
    } = marks('late');
    mark(a, 0);
    b.wait(a.record());
    mark(a, 1);
    mark(b, 2);
    mark(c, 3);
    const fence = b.record();
    expect(ran()).toBe('0000');
    await fence.wait();
    expect(ran()).toBe('1010');
  });

  test('fails the first poll of a fence and passes the second', async () => {
    const {
      streams: [stream],
      mark,
      ran,
    } = marks('late');
    mark(stream, 0);
    const fence = stream.record();
    expect([await fence.poll(), fence.pending, ran()]).toEqual([false, true, '0000']);
    expect([await fence.poll(), fence.pending, ran()]).toEqual([true, false, '1000']);
  });
});

test('threaded timing runs work unasked, which stays pending until the host waits', async () => {
  const {
    streams: [stream],
    mark,
    ran,
  } = marks('threaded');
  mark(stream, 0);
  const fence = stream.record();
  await expect.poll(ran).toBe('1000');
  expect(fence.pending).toBe(true);
  while (!(await fence.poll()));
  expect(fence.pending).toBe(false);
});

test('random timing reaches every order of independent streams', () => {
  const seen = new Set();
  for (let seed = 0; seed < 60; seed++) {
    const {
      streams: [a, b],
      mark,
      ran,
    } = marks(`random:${seed}`);
    mark(a, 0);
    mark(b, 1);
    seen.add(ran());
  }
  expect([...seen].sort()).toEqual(['0000', '0100', '1000', '1100']);
});

test('a wait settles earlier fences, and those that the stream had waited for', async () => {
  const {
    streams: [a, b],
    mark,
  } = marks('late');
  mark(a, 0);
  const first = a.record();
  mark(a, 1);
  const second = a.record();
  b.wait(first);
  const beforeSecond = b.record();
  b.wait(second);
  await beforeSecond.wait();
  expect([first.pending, second.pending]).toEqual([false, true]);
});

test('a fence counts once its wait resolves, not when the wait starts', async () => {
  const device = checkedDevice();
  const stream = device.createStream();
  const buffer = device.allocate('pinned', 4);
  stream.copy(buffer, device.allocate('device', 4));
  const waiting = stream.synchronize();
  const write = () => buffer.write((bytes) => bytes.fill(1));
  expect(write).toThrow(RaceError);
  expect(device.sanitizer.claimFindings()).toMatchObject([
    { kind: 'write-after-read', earlier: { on: 'Virtual0' }, later: { on: 'host' } },
  ]);
  expect([...buffer.read()]).toEqual([0, 0, 0, 0]);
  await waiting;
  expect(write).not.toThrow();
});

test('freeing under pending work is a finding, and frees nothing until it is safe', async () => {
  const device = checkedDevice();
  const stream = device.createStream();
  const buffer = device.allocate('pinned', 4, 'staging');
  stream.copy(buffer, device.allocate('device', 4));
  expect(() => buffer.free()).toThrow(RaceError);
  expect(device.sanitizer.claimFindings()).toMatchObject([
    {
      kind: 'free-in-flight',
      earlier: { access: 'read', label: 'staging' },
      later: { on: 'host', access: 'free' },
    },
  ]);
  await stream.synchronize();
  buffer.free();
  expect(() => buffer.read()).toThrow(DisposedError);
});

test('unchecked, queued work and raw views outlive the free of their memory', async () => {
  const device = uncheckedDevice();
  const stream = device.createStream();
  const [from, to] = [device.allocate('pinned', 2), device.allocate('host', 2)];
  from.write((bytes) => bytes.set([4, 2]));
  const view = to.map();
  stream.copy(from, to);
  from.free();
  to.free();
  await device.dispose();
  expect([...view]).toEqual([4, 2]);
});

test('every use of a freed buffer or a disposed device throws DisposedError', async () => {
  const device = checkedDevice();
  const stream = device.createStream();
  const fence = stream.record();
  const [buffer, live] = [device.allocate('pinned', 4, 'old'), device.allocate('pinned', 4)];
  const usesOf = (used) => [
    () => used.read(),
    () => used.write(() => {}),
    () => used.map(),
    () => used.free(),
    () => stream.copy(used, live),
    () => stream.copy(live, used),
  ];
  buffer.free();
  for (const use of usesOf(buffer)) expect(use).toThrow(new DisposedError("buffer 'old' is freed"));

  await device.dispose();
  const uses = [
    ...usesOf(live),
    () => device.allocate('device', 1),
    () => device.createStream(),
    () => stream.record(),
    () => stream.wait(fence),
    () => stream.synchronize(),
    () => fence.wait(),
    () => fence.poll(),
  ];
  for (const use of uses) {
    await expect(async () => use()).rejects.toThrow(
      new DisposedError('device Virtual0 is disposed'),
    );
  }
});

test('misuse throws UsageError with the cause', () => {
  const [device, other] = [checkedDevice(), checkedDevice()];
  const stream = device.createStream();
  const buffer = device.allocate('pinned', 4, 'b');
  for (const [misuse, cause] of [
    [() => device.allocate('shared', 4), /host, pinned, device/],
    [() => device.allocate('host', 1.5), /whole number/],
    [() => device.allocate('device', 4).map(), /cannot see device buffer/],
    [() => buffer.read({ offset: 3, size: 2 }), /\[3, 5\) is outside buffer 'b'/],
    [() => buffer.write(async () => {}), /must not be async/],
    [() => stream.copy(buffer, buffer, { toOffset: 1 }), /outside buffer 'b'/],
    [() => stream.copy(buffer, other.allocate('pinned', 4)), /another device/],
    [() => stream.wait(other.createStream().record()), /another device/],
    [() => stream.wait({}), /must be a Fence/],
    [() => openDevice('metal'), /auto, virtual\[:N\], hip/],
    [() => openDevice('virtual', { timing: 'soon' }), /late, threaded or random:SEED/],
  ]) {
    expect(misuse).toThrow(UsageError);
    expect(misuse).toThrow(cause);
  }
  expect(() => openDevice('hip:99')).toThrow(NoDeviceError);
});

test('memory runs out with a named error, and comes back on free', () => {
  const device = checkedDevice({ memory: 100 });
  const first = device.allocate('device', 60);
  expect(() => device.allocate('pinned', 60)).toThrow(OutOfMemoryError);
  first.free();
  expect(device.allocate('pinned', 60).size).toBe(60);
  expect(() => checkedDevice().allocate('pinned', 2 ** 52)).toThrow(OutOfMemoryError);
});

test('an empty buffer can be used like any other', async () => {
  const device = checkedDevice();
  const [stream, empty] = [device.createStream(), device.allocate('pinned', 0)];
  stream.copy(empty, empty);
  empty.write(() => {});
  expect([empty.read().length, empty.map().length]).toEqual([0, 0]);
  empty.free();
});

test.each([
  ['apart', 0, 6_000_000],
  ['overlapping, upwards', 0, 1000],
  ['overlapping, downwards', 1000, 0],
])(
  'a large copy of odd size moves every byte and no other: %s',
  async (_, fromOffset, toOffset) => {
    const device = uncheckedDevice();
    const buffer = device.allocate('pinned', 12_000_000);
    const expected = new Uint8Array(buffer.size).map((_, i) => i % 251);
    buffer.write((bytes) => bytes.set(expected));
    const [stream, size] = [device.createStream(), 5_000_001];
    stream.copy(buffer, buffer, { fromOffset, toOffset, size });
    await stream.synchronize();
    expected.copyWithin(toOffset, fromOffset, fromOffset + size);
    expect(Buffer.compare(buffer.read(), expected)).toBe(0);
  },
);

test('a declared write races with a pending copy, and is clean after it', async () => {
  const device = checkedDevice();
  const [slot, target] = [device.allocate('pinned', 8, 'slot'), device.allocate('device', 8)];
  const stream = device.createStream('uploads');
  stream.copy(slot, target);
  expect(() => slot.declareWrite(8)).toThrow(
    /write-after-read.*Later: write of 'slot' on the host.*Earlier: read .* on uploads/s,
  );
  expect(device.sanitizer.claimFindings()).toHaveLength(1);
  await stream.synchronize();
  expect(() => slot.declareWrite(8)).not.toThrow();
});
