import { describe, expect, test } from 'vitest';
import {
  CyclicGraphError,
  DeviceError,
  DisposedError,
  Graph,
  GraphError,
  ops,
  RaceError,
  Scheduler,
  ShapeError,
  UsageError,
} from '../../src/index.js';
import { accumulator, checkedDevice, computedIndices } from '../support/devices.js';

function setUp(options, deviceOptions) {
  const device = checkedDevice(deviceOptions);
  const scheduler = new Scheduler(device, options);
  const { input, total, graph } = accumulator(scheduler);
  const step = async (value) => {
    await input.write((elements) => elements.fill(value));
    await scheduler.compute(graph);
  };
  const read = async (tensor = total) => [...(await scheduler.read(tensor))];
  return { device, scheduler, input, total, graph, step, read };
}

test('a write to a weight waits for a graph that is computed again after another', async () => {
  const { scheduler } = setUp();
  const weight = scheduler.tensor('weight', 'f32', [1], { buffer: 'pinned' });
  await weight.write([1]);
  const [double, triple] = [2, 3].map((factor) => new Graph([ops.scale(weight, factor)]));
  for (const graph of [double, triple, double]) await scheduler.compute(graph);
  const result = scheduler.download(double.outputs[0]);
  await weight.write([10]);
  expect([...(await result.read())]).toEqual([2]);
});

describe('the ring', () => {
  test.each([
    [{}, { slotWaits: 3, fullWaits: 0, ringBytes: 8 }],
    [{ ringDepth: 4 }, { slotWaits: 1, fullWaits: 0, ringBytes: 24 }],
    [
      { ringDepth: 4, ringCap: 17 },
      { slotWaits: 2, fullWaits: 0, ringBytes: 16 },
    ],
    [{ ringCap: 0 }, { slotWaits: 4, fullWaits: 4, ringBytes: 0 }],
  ])('with %j waits only for the slot that it refills', async (options, stats) => {
    const { scheduler, step, read } = setUp(options);
    for (const value of [1, 2, 4, 8, 16]) await step(value);
    expect(scheduler.inputs).toBe('ring');
    expect(scheduler.stats).toEqual({ computes: 5, ...stats });
    expect(await read()).toEqual([31, 31]);
  });

  test('stays on one slot while nothing is pending', async () => {
    const { scheduler, step, read } = setUp();
    for (const count of [1, 2, 3]) {
      await step(1);
      expect(await read()).toEqual([count, count]);
    }
    expect(scheduler.stats).toMatchObject({ ringBytes: 0, slotWaits: 0 });
  });

  test('waits when a slot cannot be allocated', async () => {
    // Room for the input, the total and the arena, and for nothing else.
    const { scheduler, input, step, read } = setUp({}, { memory: 8 + 8 + 128 });
    for (const value of [1, 2, 4]) await step(value);
    expect(scheduler.stats).toMatchObject({ ringBytes: 0, slotWaits: 2 });
    await input.free();
    expect(await read()).toEqual([7, 7]);
  });

  test('moves only the inputs that are written', async () => {
    const { scheduler, input, read } = setUp();
    const still = scheduler.input('still', 'f32', [2, 100]);
    await still.write((elements) => elements.fill(5));
    const sum = ops.add(still, input);
    for (const value of [1, 2, 3]) {
      await input.write((elements) => elements.fill(value));
      await scheduler.compute(new Graph([sum]));
    }
    expect(scheduler.stats.ringBytes).toBe(8);
    expect(await read(sum)).toEqual(Array(200).fill(8));
  });

  test('stops moving an input that has a raw view', async () => {
    const { input, step, read } = setUp();
    await step(1);
    await step(2);
    const view = await input.map();
    await step(4);
    await step(8);
    expect([...view]).toEqual([8, 8]);
    expect(await read()).toEqual([15, 15]);
  });
});

describe('a write', () => {
  test('lends a zeroed view for the callback alone', async () => {
    const { input, step, read } = setUp();
    await step(7);
    let kept = new Float32Array(2);
    await input.write((elements) => {
      kept = elements;
      elements[1] += 3;
    });
    expect(kept.length).toBe(0);
    expect(() => kept.set([1])).toThrow(/detached/);
    expect(await read(input)).toEqual([0, 3]);
  });

  test.each([
    ['throws', () => JSON.parse('{'), SyntaxError],
    ['is async', async () => {}, UsageError],
  ])(
    'whose callback %s leaves the input unusable until it is written whole',
    async (_, fill, error) => {
      const { scheduler, input, graph, step, read } = setUp();
      await step(1);
      await expect(input.write(fill)).rejects.toThrow(error);
      await input.write(() => {}, { length: 1 });
      await expect(scheduler.compute(graph)).rejects.toThrow(/a write to 'x'.* failed/);
      await step(2);
      expect(await read()).toEqual([3, 3]);
    },
  );

  test('that races throws before it touches memory', async () => {
    const { device, step, read } = setUp({ inputs: 'direct' });
    await step(1);
    await expect(step(2)).rejects.toThrow(RaceError);
    expect(device.sanitizer.claimFindings()).toMatchObject([
      {
        kind: 'write-after-read',
        earlier: { call: 'Scheduler.compute' },
        later: { call: 'Leaf.write' },
      },
    ]);
    expect(await read()).toEqual([1, 1]);
  });

  test.each(['device', 'pinned', 'host'])(
    'to a weight in %s memory is safe, even under direct',
    async (buffer) => {
      const { scheduler, total, read } = setUp({ inputs: 'direct' });
      const weight = scheduler.tensor('weight', 'f32', [2], { buffer });
      const graph = new Graph([ops.copy(ops.add(total, weight), total)]);
      for (const value of [1, 2, 4]) {
        await weight.write((elements) => elements.fill(value), { offset: value === 1 ? 0 : 1 });
        await scheduler.compute(graph);
      }
      expect(await read()).toEqual([3, 7]);
      expect(scheduler.stats.ringBytes).toBe(0);
    },
  );
});

test.each(['late', 'threaded', 'random:1'])(
  'under %s, being safe to write follows waits alone',
  async (timing) => {
    const { input, step, read } = setUp({ inputs: 'direct' }, { timing });
    expect(input.isSafeToWrite()).toBe(true);
    await step(1);
    expect(input.isSafeToWrite()).toBe(false);
    await input.whenSafeToWrite();
    expect(input.isSafeToWrite()).toBe(true);
    await step(2);
    expect(await read()).toEqual([3, 3]);
    expect(input.isSafeToWrite()).toBe(true);
  },
);

test('the event loop turns during a wait', async () => {
  const { scheduler } = setUp();
  const matrix = scheduler.tensor('m', 'f32', [1024, 1024]);
  await scheduler.compute(new Graph([ops.mulMat(matrix, matrix)]));
  let done = false;
  const waiting = scheduler.synchronize().then(() => {
    done = true;
  });
  let turns = 0;
  for (; !done; turns++) await new Promise(setImmediate);
  await waiting;
  expect(turns).toBeGreaterThan(2);
});

test('a download survives later computes, and an arena that grows under it', async () => {
  const { scheduler, input, step, read } = setUp();
  await step(3);
  const doubled = ops.scale(input, 2);
  await scheduler.compute(new Graph([doubled]));
  const download = scheduler.download(doubled);
  await scheduler.compute(new Graph([ops.silu(scheduler.tensor('large', 'f32', [5000]))]));
  expect(scheduler.stats.fullWaits).toBe(0);
  await expect(read(doubled)).rejects.toThrow(/not an output of the graph that was computed last/);
  expect([...(await download.read())]).toEqual([6, 6]);
  expect(await download.read()).toBe(await download.read());
});

test('an output keeps its memory while later ops reuse the rest', async () => {
  const { scheduler, input, step, read } = setUp();
  await step(1);
  const first = ops.scale(input, 2);
  const last = ops.scale(ops.scale(ops.scale(first, 3), 5), 7);
  await scheduler.compute(new Graph([first, last]));
  expect([await read(first), await read(last)]).toEqual([
    [2, 2],
    [210, 210],
  ]);
});

test('`after` orders a write behind a read of the old value', async () => {
  const { scheduler, input, total, step, read } = setUp();
  await step(5);
  const old = ops.contiguous(total);
  await scheduler.compute(new Graph([ops.copy(ops.scale(input, 2), total).after(old), old]));
  expect([await read(old), await read()]).toEqual([
    [5, 5],
    [10, 10],
  ]);
});

test('a graph may be deeper than the call stack, and needs memory for two of its results', async () => {
  const { scheduler, input, step, read } = setUp({}, { memory: 1024 });
  await step(1);
  let sum = input;
  for (let i = 1; i < 20_000; i++) sum = ops.add(sum, input);
  await scheduler.compute(new Graph([sum]));
  expect(await read(sum)).toEqual([20_000, 20_000]);
});

describe('named errors', () => {
  test('a cycle is spelled out', () => {
    const a = ops.silu(setUp().input).named('a');
    const b = ops.silu(a).named('b');
    expect(new Graph([b]).outputs).toEqual([b]);
    a.after(b);
    expect(() => new Graph([ops.silu(b)])).toThrow(
      new CyclicGraphError("the graph has a cycle: 'b' needs 'a' needs 'b'"),
    );
  });

  test('a graph that cannot run leaves the scheduler usable', async () => {
    const { device, scheduler, input, total, graph, step, read } = setUp();
    await expect(scheduler.compute(graph)).rejects.toThrow(
      new GraphError("input 'x' (f32[2]) has not been written"),
    );
    await step(1);
    await expect(new Scheduler(device).compute(graph)).rejects.toThrow(/another scheduler/);
    expect(() => ops.copy(total, input)).toThrow(GraphError);
    expect(() => new Graph([])).toThrow(GraphError);
    expect(() => scheduler.input('y', 'f32', [2, -1])).toThrow(ShapeError);
    expect(() => new Scheduler(device, { ringDepth: 0 })).toThrow(/ring_depth must be 1 to 64/);
    expect(() => new Scheduler(device, { input: 'ring' })).toThrow(/not 'input'/);
    await expect(read(ops.view(total, [2], { strides: [0] }))).rejects.toThrow(ShapeError);
    await expect(input.write(() => {}, { offset: 1, length: 2 })).rejects.toThrow(UsageError);
    await expect(total.map()).rejects.toThrow(UsageError);
    expect(await read()).toEqual([1, 1]);
  });

  test('a write that fails after the graph has been computed', async () => {
    const { scheduler, input, graph, step } = setUp();
    await step(1);
    const failing = () => {
      throw new Error('no values');
    };
    await expect(input.write(failing)).rejects.toThrow('no values');
    await expect(scheduler.compute(graph)).rejects.toThrow(/a write to 'x' .* failed/);
  });

  test('a freed tensor, freed without a race under its pending work', async () => {
    const { scheduler, input, graph, step, read } = setUp();
    await step(1);
    await step(2);
    await input.free();
    for (const use of [
      () => step(3),
      () => scheduler.compute(graph),
      () => read(input),
      () => input.free(),
    ]) {
      await expect(use()).rejects.toThrow(new DisposedError("'x' (f32[2]) is freed"));
    }
    expect(scheduler.stats.ringBytes).toBe(0);
    expect(await read()).toEqual([3, 3]);
  });

  test.each(['scheduler', 'device'])('a %s disposed with work in flight', async (disposed) => {
    const parts = setUp({}, { memory: 1000 });
    const { scheduler, input, total, step, read } = parts;
    await step(1);
    await step(2);
    const download = scheduler.download(total);
    await Promise.all([parts[disposed].dispose(), parts[disposed].dispose()]);
    for (const use of [
      () => step(3),
      () => read(),
      () => download.read(),
      () => input.isSafeToWrite(),
    ]) {
      await expect(async () => use()).rejects.toThrow(DisposedError);
    }
    if (disposed === 'scheduler') expect(parts.device.allocate('device', 1000).size).toBe(1000);
  });

  test.each([-1, 1, 2 ** 31 - 1])('the computed index %i fails the wait', async (index) => {
    const { scheduler, total, read } = setUp();
    const indices = scheduler.input('i', 'i32', [1]);
    await indices.write((elements) => elements.fill(index));
    const row = ops.getRows(total, computedIndices(scheduler, indices));
    await scheduler.compute(new Graph([row]));
    await expect(read(row)).rejects.toThrow(new DeviceError('get_rows: index 0 is out of range'));
    await expect(read()).rejects.toThrow(DeviceError);
  });

  test('a tensor cannot be changed after its op has checked it', () => {
    const { input } = setUp();
    expect(() => input.shape.fill(9)).toThrow(TypeError);
    expect(() => Object.assign(input, { type: 'f16' })).toThrow(TypeError);
  });
});
