// The ring on its own, over plain values and promises.
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { DisposedError, FencedRing, UsageError } from '../../src/index.js';
import { pinned } from '../support/by-hand.js';
import { checkedDevice } from '../support/devices.js';

function setUp(options, room = Infinity) {
  let made = 0;
  const freed = [];
  const ring = new FencedRing({
    allocate() {
      if (made === room) throw new RangeError('Array buffer allocation failed');
      return made++;
    },
    free: (slot) => freed.push(slot),
    slotSize: 10,
    ...options,
  });
  /** Releases the current slot at a fence that the test settles. */
  const release = () => {
    let settle = {};
    ring.releaseAt(
      new Promise((resolve, reject) => {
        settle = { resolve, reject };
      }),
    );
    return settle;
  };
  return { ring, freed, release };
}

const stateOf = (promise) => Promise.race([promise, setImmediate('waiting')]);

test.each([
  [{}, Infinity, 2],
  [{ depth: 4 }, Infinity, 4],
  [{ depth: 4, cap: 29 }, Infinity, 3],
  [{ cap: 0 }, Infinity, 1],
  [{ depth: 4 }, 2, 2],
])(
  'with %j and room for %d, it makes %i slots and then waits for the oldest',
  async (options, room, slots) => {
    const { ring, release } = setUp(options, room);
    const fences = [];
    for (let slot = 0; slot < slots; slot++) {
      expect(await stateOf(ring.acquire())).toBe(slot);
      fences.push(release());
    }
    const next = ring.acquire();
    expect(await stateOf(next)).toBe('waiting');
    fences[0].resolve();
    expect(await next).toBe(0);
    expect(ring.stats).toEqual({ slots, slotWaits: 1, bytes: 10 * (slots - 1) });
  },
);

test('it stays on one slot while each fence is awaited', async () => {
  const { ring } = setUp();
  for (let step = 0; step < 3; step++) {
    expect(await ring.acquire()).toBe(0);
    const fence = setImmediate();
    ring.releaseAt(fence);
    await fence;
  }
});

test('a slot waits for all of its fences, and so does dispose', async () => {
  const { ring, freed, release } = setUp({ depth: 1 });
  const [first, second] = [release(), release()];
  second.resolve();
  const disposed = ring.dispose();
  expect([await stateOf(disposed), freed]).toEqual(['waiting', []]);
  first.resolve();
  await disposed;
  expect(freed).toEqual([0]);
  await expect(ring.acquire()).rejects.toThrow(DisposedError);
});

test('a slot whose fence failed is neither handed out nor freed', async () => {
  const { ring, freed, release } = setUp({ depth: 1 });
  release().reject(new Error('lost'));
  await setImmediate();
  await expect(ring.acquire()).rejects.toThrow('lost');
  await expect(ring.dispose()).rejects.toThrow('lost');
  expect(freed).toEqual([]);
});

test('a fence that is recorded again elsewhere still releases its slot at the old point', async () => {
  const device = checkedDevice();
  const [stream, idle] = [device.createStream(), device.createStream()];
  const ring = new FencedRing({
    allocate: () => pinned(device, 'slot', [1]),
    slotSize: 1,
    depth: 1,
  });
  const seen = pinned(device, 'seen', [0]);
  stream.copy(await ring.acquire(), seen);
  const fence = stream.record();
  ring.releaseAt(fence);
  idle.record(fence);
  (await ring.acquire()).write((bytes) => bytes.fill(2));
  expect([...seen.read()]).toEqual([1]);
});

test('misuse is refused', async () => {
  const { ring, release } = setUp({ depth: 1 });
  expect(() => ring.releaseAt(undefined)).toThrow(/a Fence or a promise/);
  expect(() => setUp({ depth: 0 })).toThrow(/1 to 64/);
  expect(() => setUp({ slotSize: undefined })).toThrow(UsageError);
  const fence = release();
  const first = ring.acquire();
  await expect(ring.acquire()).rejects.toThrow(/before acquire had resolved/);
  fence.resolve();
  expect(await first).toBe(0);
});
