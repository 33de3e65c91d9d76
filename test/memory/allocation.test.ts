import { describe, expect, onTestFinished, test, vi } from 'vitest';
import {
  Allocator,
  findLargestAllocation,
  Graph,
  loadModel,
  OutOfMemoryError,
  openModel,
  ops,
  Scheduler,
} from '../../src/index.js';
import * as host from '../../src/platform/index.js';
import { checkedDevice } from '../support/devices.js';
import { scratchFolder } from '../support/processes.js';
import { noise, safetensors, sumsOf, writeTree } from '../support/weights.js';

const file = scratchFolder();
const kib = 1024;
const poolsOf = ({ placements }) => placements.map(({ label, pool }) => `${label}: ${pool}`);

function onHostWith(availableBytes) {
  const reading = {
    ramBytes: 20 * kib,
    availableBytes,
    cgroupLimitBytes: null,
    cgroupFreeBytes: null,
  };
  const spy = vi.spyOn(host, 'readHost').mockReturnValue(reading);
  onTestFinished(() => spy.mockRestore());
}

describe('weights fill 84% of the carve-out, and scratch does not fit', () => {
  // 84 KiB of 100, and a result of 21 KiB.
  const path = file(
    'weights',
    safetensors({ w: ['F32', [84, 256], new Float32Array(84 * 256).fill(2)] }),
  );

  async function run(options, hostMemory = 1024 * kib) {
    const scheduler = new Scheduler(checkedDevice({ carveOut: 100 * kib, hostMemory }), options);
    const model = openModel(path);
    const weights = await scheduler.load(model).finally(() => model.close());
    const input = scheduler.input('x', 'f32', [256, 64]);
    await input.write((values) => values.fill(1));
    const product = ops.mulMat(weights.get('w'), input);
    await scheduler.compute(new Graph([product]));
    return { values: new Set(await scheduler.read(product)), pools: poolsOf(scheduler) };
  }

  test('device fails, and says what was asked, what each pool had, and what to change', async () => {
    await expect(run({ allocation: 'device' })).rejects.toThrow(
      /^Virtual0 has no room for 21.00 KiB of 'compute arena' under allocation=device: device memory has 16.00 KiB free of 100.00 KiB; the host has 960.00 KiB to spare for managed memory. Set allocation=overflow/,
    );
  });

  test.each([
    [undefined, 'device'],
    ['overflow', 'device'],
    ['managed', 'managed'],
  ])('%s runs, with the weights in %s memory', async (allocation, pool) => {
    expect(await run({ allocation })).toEqual({
      values: new Set([512]),
      pools: [`w: ${pool}`, 'compute arena: managed'],
    });
  });

  test('overflow is refused if the host has no room', async () => {
    await expect(run({}, 80 * kib)).rejects.toThrow(
      /allocation=overflow: .*the host has 16.00 KiB to spare.* Free some memory/,
    );
  });
});

test('each allocation tries device memory first, also after one has overflowed', () => {
  const allocator = new Allocator(checkedDevice({ carveOut: 100 }));
  const [first] = [60, 60, 40].map((size, i) => allocator.allocate(size, `b${i}`));
  first.free();
  allocator.allocate(60, 'b3');
  expect(poolsOf(allocator)).toEqual(['b1: managed', 'b2: device', 'b3: device']);
});

test('a discrete GPU does not overflow unless it is told to', () => {
  const device = checkedDevice({ carveOut: 100, integrated: false });
  expect(() => new Allocator(device).allocate(101)).toThrow(OutOfMemoryError);
  expect(new Allocator(device, 'overflow').allocate(101).type).toBe('managed');
  expect(() => new Allocator(device, 'all')).toThrow(
    /allocation must be device, overflow or managed/,
  );
});

test('managed memory that the host has yet to count still counts, and an unknown room is none', () => {
  onHostWith(11 * kib);
  const allocator = new Allocator(checkedDevice({ carveOut: 0 }));
  allocator.allocate(6 * kib);
  expect(() => allocator.allocate(6 * kib)).toThrow(/the host has 4.00 KiB to spare/);
  onHostWith(null);
  expect(() => allocator.allocate(1)).toThrow(/room for managed memory is unknown/);
});

test('an arena that must grow waits for the old one before it overflows', async () => {
  const scheduler = new Scheduler(checkedDevice({ carveOut: 5 * kib }));
  for (const length of [512, 1024]) {
    const input = scheduler.input('x', 'f32', [length]);
    await input.write(() => {});
    await scheduler.compute(new Graph([ops.scale(input, 2)]));
  }
  expect(poolsOf(scheduler)).toEqual(['compute arena: device']);
});

// The numbers are those of public reports, in KiB for their GiB. The outcomes are model-labelled.
describe('loading, as users reported it', () => {
  const modelOf = (sizes) =>
    Object.fromEntries(sizes.map((size, i) => [`t${i}`, noise(Math.round(size * kib), i)]));
  const shardsOf = (name, tensors) => {
    const all = Object.entries(tensors);
    const files = all.map((tensor, i) => [
      `m-0000${i + 1}-of-0000${all.length}.safetensors`,
      safetensors(Object.fromEntries([tensor])),
    ]);
    return writeTree(file(name), Object.fromEntries(files));
  };

  test.each([
    ['a model over half the pool completes (ROCm/legacy-rocm-build 6501)', 124, 4, [67]],
    [
      'four shards stream through a small host (huggingface/transformers 48285)',
      32,
      4,
      [7, 7, 7, 6.5],
    ],
    ['the host is charged for staging only (unslothai/unsloth 6834)', 110, 19, [21.3]],
    ['device memory comes first (unslothai/unsloth 9884)', 64, 8, [28]],
  ])('%s', async (name, carveOut, hostMemory, sizes) => {
    const tensors = modelOf(sizes);
    const device = checkedDevice({ carveOut: carveOut * kib, hostMemory: hostMemory * kib });
    const loaded = await loadModel(shardsOf(name.slice(0, 12), tensors), device);
    expect(await loaded.checksums()).toEqual(sumsOf(tensors));
    expect(new Set(loaded.placements.map(({ pool }) => pool))).toEqual(new Set(['device']));
  });

  test.each([
    [
      { carveOut: 64 * kib, hostMemory: 8 * kib },
      'managed',
      /allocation=managed: .*Set allocation=overflow/,
    ],
    [{ carveOut: 20 * kib, hostMemory: 4 * kib }, 'overflow', /no room for 14.00 KiB of 't1'/],
    [
      { carveOut: 64 * kib, hostMemory: 1 * kib },
      'device',
      /no room for 4096 bytes of pinned memory/,
    ],
  ])('with %j, %s is a named refusal that leaves nothing', async (sizes, allocation, cause) => {
    const device = checkedDevice(sizes);
    const refusal = await loadModel(shardsOf('refused', modelOf([14, 14])), device, {
      allocation,
    }).catch((error) => error);
    expect(refusal).toMatchObject({
      name: 'OutOfMemoryError',
      message: expect.stringMatching(cause),
    });
    expect(device.pools.used).toEqual({ host: 0, pinned: 0, device: 0, managed: 0 });
  });

  test('the virtual device refuses a model that the real host cannot hold', async () => {
    onHostWith(11 * kib);
    await expect(loadModel(shardsOf('real', modelOf([14])), checkedDevice())).rejects.toThrow(
      /its memory is the host's/,
    );
  });
});

describe('the search for the largest allocation', () => {
  const mib = 2 ** 20;

  test('finds the carve-out, and leaves nothing', async () => {
    const device = checkedDevice({ carveOut: 3 * mib + 5 });
    const { bytes, limitedBy } = await findLargestAllocation(device);
    expect([limitedBy, bytes <= 3 * mib + 5, bytes > 2.98 * mib]).toEqual([
      'allocation',
      true,
      true,
    ]);
    expect(device.pools.used).toEqual({ host: 0, pinned: 0, device: 0, managed: 0 });
  });

  test('never tries more than the host has now, and stops in time', async () => {
    const device = checkedDevice();
    const allocate = vi.spyOn(device, 'allocate');
    expect(await findLargestAllocation(device, { timeLimitMs: 0 })).toMatchObject({
      bytes: 0,
      limitedBy: 'time',
    });
    onHostWith(130 * mib + kib);
    expect(await findLargestAllocation(device, { carveOutBytes: 2 ** 30 })).toEqual({
      bytes: 130 * mib,
      boundBytes: 130 * mib,
      limitedBy: 'memory',
    });
    expect(Math.max(...allocate.mock.calls.map(([, size]) => size))).toBe(130 * mib);
  });

  test('does not count memory that is granted, and aliases other memory', async () => {
    const device = checkedDevice({ carveOut: 4 * mib });
    const { adapter } = device;
    const createStream = adapter.createStream.bind(adapter);
    const wrapped = ({ memory, offset }) => ({ memory, offset: offset % mib });
    adapter.createStream = () => {
      const stream = createStream();
      return { ...stream, copy: (from, to, size) => stream.copy(wrapped(from), wrapped(to), size) };
    };
    const { bytes, limitedBy } = await findLargestAllocation(device);
    expect([limitedBy, bytes <= mib, bytes > 0.98 * mib]).toEqual(['corruption', true, true]);
  });
});
