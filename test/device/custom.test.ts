// Devices that users write, with the faults that users make. examples/own-device has a sound one.
import { setImmediate } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { driver as sound } from '../../examples/own-device/device.js';
import { deviceContract } from '../../src/contract/index.js';
import {
  createDevice,
  DeviceError,
  DeviceTimeoutError,
  defineOp,
  Graph,
  ops,
  Sanitizer,
  Scheduler,
  UsageError,
} from '../../src/index.js';
import { pinned } from '../support/by-hand.js';

/** The sound driver, with some methods of its streams replaced. */
const withStream = (methods) => ({
  ...sound,
  createStream: () => Object.assign(sound.createStream(), methods),
});

describe('the contract fails a device', () => {
  const { add } = sound.ops;
  test.each([
    ['whose fences resolve early', withStream({ record: async () => {} }), 'runs copies in order'],
    ['that ignores a wait', withStream({ wait() {} }), 'a fence orders another stream'],
    [
      'whose memory is not zeroed',
      { ...sound, allocate: (size) => new Uint8Array(size).fill(1).buffer },
      'is zeroed',
    ],
    ['with a wrong op', { ...sound, ops: { mul: add } }, 'every built-in kernel'],
  ])('%s', async (_, driver, check) => {
    const checks = deviceContract((options) => createDevice(driver, options));
    await expect(checks.find(({ name }) => name.includes(check)).run()).rejects.toMatchObject({
      name: 'AssertionError',
    });
  });

  test('that is not checked', async () => {
    const [first] = deviceContract(() => createDevice(sound));
    await expect(first.run()).rejects.toThrow(/with the sanitizer that the contract gives/);
  });
});

test('a device with host memory alone keeps the contract', async () => {
  const checks = deviceContract((options) =>
    createDevice({ ...sound, allocate: undefined }, options),
  );
  const skipped = [];
  for (const { run } of checks) skipped.push((await run()).skipped);
  expect(skipped.filter(Boolean)).toEqual(['it compiles no kernels']);
});

test('memory that is freed early goes back to the driver only after its work', async () => {
  const freed = [];
  const device = createDevice({ ...sound, free: ({ byteLength }) => freed.push(byteLength) });
  const stream = device.createStream();
  const [idle, busy] = [1, 2].map((size) => device.allocate('device', size));
  stream.copy(pinned(device, 'source', [1]), busy);
  for (const buffer of [idle, busy]) buffer.free();
  expect(freed).toEqual([1]);
  await stream.synchronize();
  await setImmediate();
  expect(freed).toEqual([1, 2]);
  await device.dispose();
});

test("an op of the user's own needs no kernel source", async () => {
  const calls = [];
  const device = createDevice({ ...sound, ops: { mine: (_, call) => calls.push(call) } });
  const scheduler = new Scheduler(device);
  const mine = defineOp({ name: 'mine', result: () => ({ type: 'i32', shape: [3] }) });
  await scheduler.compute(
    new Graph([mine([scheduler.tensor('t', 'f32', [2, 5])], { params: [7] })]),
  );
  expect(calls).toMatchObject([
    {
      inputs: [
        {
          memory: expect.any(ArrayBuffer),
          offset: 0,
          shape: [2, 5, 1, 1],
          strides: [4, 8, 40, 40],
        },
      ],
      output: { type: 'i32', shape: [3, 1, 1, 1] },
      params: [7],
    },
  ]);
  await device.dispose();
});

describe('a failure is named, with its cause', () => {
  const cause = new Error('device lost');
  const refuse = () => {
    throw cause;
  };
  async function copyAndWait(methods, options) {
    const device = createDevice(withStream(methods), { sanitizer: new Sanitizer(), ...options });
    const stream = device.createStream();
    try {
      stream.copy(pinned(device, 'source', [1]), device.allocate('device', 1));
      await stream.synchronize();
    } finally {
      await device.dispose().catch(() => {});
      expect(device.sanitizer.claimFindings()).toEqual([]);
    }
  }

  test.each([
    [{ copy: refuse }, { message: 'copy failed on Promises0: device lost', cause }],
    [{ record: async () => refuse() }, { message: 'work failed on Promises0: device lost', cause }],
    [
      { record() {} },
      { message: 'record failed on Promises0: it must return a promise, not undefined' },
    ],
  ])('%o', async (methods, expected) => {
    await expect(copyAndWait(methods)).rejects.toMatchObject({
      name: DeviceError.name,
      ...expected,
    });
  });

  test('a fence that never settles', async () => {
    await expect(
      copyAndWait({ record: () => new Promise(() => {}) }, { waitTimeoutMs: 20 }),
    ).rejects.toThrow(
      new DeviceTimeoutError(
        "the copy of 'source' on Promises0 is not done after 20 ms; see wait_timeout_ms",
      ),
    );
  });

  test('a failed allocation', () => {
    expect(() => createDevice({ ...sound, allocate: refuse }).allocate('device', 8)).toThrow(
      'Promises0 has no room for 8 bytes of device memory: device lost',
    );
  });
});

test('a driver of the wrong shape is refused', () => {
  for (const [misuse, cause] of [
    [() => createDevice(), /a driver must be an object/],
    [() => createDevice({ ...sound, name: 1 }), /name must be a string/],
    [() => createDevice({ ...sound, ops: { add: 1 } }), /op add must be a function/],
    [() => createDevice({ ...sound, allocate: undefined, computesOnHost: false }), /no allocate/],
    [() => createDevice(withStream({ wait: undefined })).createStream(), /the wait of a stream/],
    [
      () => createDevice({ ...sound, allocate: async () => 1 }).allocate('device', 1),
      /must return memory/,
    ],
  ]) {
    expect(misuse).toThrow(UsageError);
    expect(misuse).toThrow(cause);
  }
});

test.each([
  [undefined, 'CPU'],
  [['f32', 'bf16'], 'Promises0'],
])('with the types %j, an op on bf16 runs on %s', async (types, backend) => {
  const device = createDevice({ ...sound, supports: undefined, types });
  const scheduler = new Scheduler(device);
  const graph = new Graph([ops.scale(scheduler.tensor('w', 'bf16', [2]), 2)]);
  expect(scheduler.plan(graph).splits).toMatchObject([{ backend }]);
  expect(() => createDevice({ ...sound, types: ['bfloat'] })).toThrow(/types must be one of/);
  await device.dispose();
});
