import assert from 'node:assert/strict';
import { type BufferType, type DeviceBuffer, DisposedError, OutOfMemoryError } from '../index.js';
import type { Check, CheckedDevice } from './rig.js';

/** A buffer of this size is large enough that a GPU takes a moment over a copy. */
const size = 2 ** 22;

function filled(device: CheckedDevice, value: number, label = 'source'): DeviceBuffer {
  const buffer = device.allocate('pinned', size, label);
  buffer.write((bytes) => bytes.fill(value));
  return buffer;
}

function assertFilled(buffer: DeviceBuffer, value: number): void {
  assert.ok(Buffer.alloc(buffer.size, value).equals(buffer.read()), `not every byte is ${value}`);
}

function assertFindings(device: CheckedDevice, ...expected: string[]): void {
  const found = device.sanitizer.claimFindings();
  assert.deepEqual(
    found.map(({ kind, earlier, later }) => `${kind}: ${earlier.on}, ${later.on}`),
    expected,
  );
}

const overwrite = (buffer: DeviceBuffer): void => buffer.write((bytes) => bytes.fill(9));
const types: BufferType[] = ['host', 'pinned', 'device', 'managed'];

/** Memory, ordering, events, queries and frees. */
export const streamChecks: Record<string, Check> = {
  async 'new memory of every type is zeroed'(device) {
    const stream = device.createStream();
    for (const type of [...types, ...types]) {
      const [fresh, seen] = [device.allocate(type, size), filled(device, 1)];
      stream.copy(fresh, seen);
      stream.copy(filled(device, 2), fresh); // The next allocation of these pages must not see this.
      await stream.synchronize();
      assertFilled(seen, 0);
      fresh.free();
    }
  },

  async 'a stream runs copies in order, between all types of memory'(device) {
    const stream = device.createStream();
    let last = filled(device, 7);
    for (const type of [...types, ...types.toReversed()]) {
      const next = device.allocate(type, size);
      stream.copy(last, next);
      last = next;
    }
    await stream.synchronize();
    assertFilled(last, 7);
  },

  async 'a copy may overlap itself'(device) {
    const stream = device.createStream();
    const [onHost, onDevice] = [device.allocate('pinned', 4), device.allocate('device', 4)];
    onHost.write((bytes) => bytes.set([1, 2, 3, 4]));
    stream.copy(onHost, onDevice);
    stream.copy(onDevice, onDevice, { toOffset: 1, size: 3 });
    stream.copy(onDevice, onHost);
    await stream.synchronize();
    assert.deepEqual([...onHost.read()], [1, 1, 2, 3]);
  },

  async 'a fence orders another stream, and without it they race'(device) {
    const [first, second] = [device.createStream('first'), device.createStream('second')];
    const [shared, seen] = [device.allocate('device', size), device.allocate('pinned', size)];
    // There are several copies, so that a second stream that did not wait would be well ahead.
    for (const value of [2, 3, 4, 5]) first.copy(filled(device, value), shared);
    second.wait(first.record());
    second.copy(shared, seen);
    await second.synchronize();
    assertFilled(seen, 5);
    assertFindings(device);

    first.copy(filled(device, 6), shared);
    second.copy(shared, seen);
    assertFindings(device, 'read-after-write: first, second');
  },

  async "a stream's wait is not the host's"(device) {
    const [first, second] = [device.createStream('first'), device.createStream('second')];
    const source = filled(device, 1);
    first.copy(source, device.allocate('device', size));
    second.wait(first.record());
    overwrite(source);
    assertFindings(device, 'write-after-read: first, host');
    await second.synchronize();
    overwrite(source);
  },

  async 'a wait covers the work before its fence, and none after'(device) {
    const stream = device.createStream('stream');
    const [before, after, target] = [
      filled(device, 1),
      filled(device, 2),
      device.allocate('device', size),
    ];
    stream.copy(before, target);
    const fence = stream.record();
    stream.copy(after, target);
    await fence.wait();
    overwrite(before);
    assertFindings(device);
    overwrite(after);
    assertFindings(device, 'write-after-read: stream, host');
  },

  async 'recording a fence again moves it, and earlier waits keep their point'(device) {
    const [first, second] = [device.createStream('first'), device.createStream('second')];
    const [early, late] = [device.allocate('pinned', size), device.allocate('pinned', size)];
    first.copy(filled(device, 1), early);
    const fence = first.record();
    second.wait(fence);
    first.copy(filled(device, 2), late);
    first.record(fence);
    await second.synchronize();
    assertFilled(early, 1);
    assert.equal(fence.pending, true);
    late.read({ size: 1 });
    assertFindings(device, 'read-after-write: first, host');
    await fence.wait();
    assertFilled(late, 2);
  },

  async 'a polling loop ends, and only its success counts as a wait'(device) {
    const stream = device.createStream();
    const seen = device.allocate('pinned', size);
    stream.copy(filled(device, 3), seen);
    const fence = stream.record();
    const deadline = performance.now() + 10_000;
    while (!(await fence.poll())) {
      assert.equal(fence.pending, true);
      assert.ok(performance.now() < deadline, 'no poll succeeded in 10 s');
    }
    assertFilled(seen, 3);
  },

  async 'a raw store under pending work is caught, and one after a wait is not'(device) {
    const stream = device.createStream('stream');
    const source = filled(device, 1);
    const bytes = source.map();
    stream.copy(source, device.allocate('device', size));
    bytes[0] = 2;
    assertFindings(device, 'write-after-read: stream, host');
    await stream.synchronize();
    bytes[0] = 3;
  },

  async 'a free under pending work is a finding, is no wait, and does not spoil the work'(device) {
    const stream = device.createStream('stream');
    const [source, seen] = [filled(device, 4), device.allocate('pinned', size)];
    stream.copy(source, seen);
    const fence = stream.record();
    source.free();
    assertFindings(device, 'free-in-flight: stream, host');
    assert.equal(fence.pending, true);
    filled(device, 5).free();
    await fence.wait();
    assertFilled(seen, 4);
    assert.throws(() => stream.copy(source, seen), DisposedError);
  },

  async 'an allocation that cannot fit throws, and the device goes on'(device) {
    assert.throws(() => device.allocate('device', 2 ** 50), OutOfMemoryError);
    const [stream, seen] = [device.createStream(), device.allocate('pinned', size)];
    stream.copy(filled(device, 1), seen);
    await stream.synchronize();
    assertFilled(seen, 1);
  },
};
