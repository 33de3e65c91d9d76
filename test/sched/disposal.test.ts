// What becomes of earlier calls when things end, and of memory that nothing needs any more.
import { describe, expect, test } from 'vitest';
import {
  DisposedError,
  Graph,
  loadModel,
  OutOfMemoryError,
  openModel,
  ops,
  Scheduler,
} from '../../src/index.js';
import { accumulator, checkedDevice } from '../support/devices.js';
import { scratchFolder } from '../support/processes.js';
import { safetensors } from '../support/weights.js';

const weights = scratchFolder()(
  'model.safetensors',
  safetensors({ w: ['F32', [2], Float32Array.of(3, 4)] }),
);

describe.each(['scheduler', 'device'])('disposing of a %s', (which) => {
  function setUp() {
    const device = checkedDevice();
    const scheduler = new Scheduler(device);
    const owner = which === 'device' ? device : scheduler;
    return { device, scheduler, owner, ...accumulator(scheduler) };
  }

  test('lets a read that was made before it resolve, every time', async () => {
    for (let run = 0; run < 30; run++) {
      const { scheduler, owner, input, total, graph } = setUp();
      await input.write([2, 4]);
      await scheduler.compute(graph);
      const answer = scheduler.read(total);
      await owner.dispose();
      expect(String(await answer)).toBe('2,4');
    }
  });

  test('lets all queued calls finish, and refuses later ones', async () => {
    const { scheduler, owner, input, total, graph } = setUp();
    const model = openModel(weights);
    const earlier = [
      input.write([1, 2]),
      scheduler.compute(graph),
      scheduler.download(total).read(),
      scheduler.load(model).then((leaves) => [...leaves.keys()]),
      scheduler.step(graph, [[input, [10, 20]]]),
    ];
    const disposed = owner.dispose();
    await expect(scheduler.read(total)).rejects.toThrow(DisposedError);
    expect((await Promise.all(earlier)).slice(2).map(String)).toEqual(['1,2', 'w', '11,22']);
    await disposed;
    model.close();
  });

  test('is what `await using` does', async () => {
    const { scheduler, owner, total } = setUp();
    {
      await using _ = owner;
    }
    await expect(scheduler.read(total)).rejects.toThrow(DisposedError);
  });
});

test('disposing of a device lets an earlier loadModel finish, and refuses a later one', async () => {
  const device = checkedDevice();
  const loaded = loadModel(weights, device);
  const disposed = device.dispose();
  await expect(loadModel(weights, device)).rejects.toThrow(DisposedError);
  expect(() => new Scheduler(device)).toThrow(DisposedError);
  expect([...(await loaded).tensors.keys()]).toEqual(['w']);
  await disposed;
});

describe('downloads', () => {
  /** The device has room for the tensor and three copies of it. */
  function setUp() {
    const scheduler = new Scheduler(checkedDevice({ memory: 4.5 * 2 ** 20 }));
    return { scheduler, large: scheduler.tensor('large', 'u8', [2 ** 20]) };
  }

  test('that are kept hold their memory', async () => {
    const { scheduler, large } = setUp();
    const downloads = [1, 2, 3, 4].map(() => scheduler.download(large));
    await expect(downloads[3].read()).rejects.toThrow(OutOfMemoryError);
  });

  test('that are given up do not', async () => {
    const { scheduler, large } = setUp();
    for (let i = 0; i < 20; i++) {
      await using _ = scheduler.download(large);
    }
    await large.write([7], { length: 1 });
    expect((await scheduler.read(large))[0]).toBe(7);
  });

  test('that are given up without waiting do not either', async () => {
    const { scheduler, large } = setUp();
    for (let i = 0; i < 20; i++) scheduler.download(large).dispose();
    expect(await scheduler.read(large)).toHaveLength(2 ** 20);
  });

  test('that are being taken are waited for, so that no step fails for want of memory', async () => {
    const { scheduler, large } = setUp();
    const graph = new Graph([large, large]);
    const steps = await Promise.all([1, 2, 3, 4].map(() => scheduler.step(graph, [])));
    expect(steps.flat().map(({ length }) => length)).toEqual(Array(8).fill(2 ** 20));
  });

  test('cannot be read once given up, but keep a value that was asked for', async () => {
    const { scheduler, large } = setUp();
    const [givenUp, asked] = [scheduler.download(large), scheduler.download(large)];
    const value = asked.read();
    await Promise.all([givenUp.dispose(), givenUp.dispose(), asked.dispose()]);
    await expect(givenUp.read()).rejects.toThrow(new DisposedError('the download was given up'));
    expect(await value).toHaveLength(2 ** 20);
  });

  test('can be given up after their scheduler', async () => {
    const { scheduler, large } = setUp();
    const download = scheduler.download(large);
    await scheduler.dispose();
    await expect(download.dispose()).resolves.toBeUndefined();
  });
});

describe('a ring gives back its second slot', () => {
  /** The device has room for two tensors like the input, and the ring has taken both. */
  async function setUp() {
    const device = checkedDevice({ memory: 500_000 });
    const scheduler = new Scheduler(device);
    const input = scheduler.input('in', 'f32', [50_000]);
    const small = new Graph([ops.scale(ops.slice(input, 0, 0, 4), 2)]);
    for (const value of [1, 2]) {
      await input.write((view) => view.fill(value));
      await scheduler.compute(small);
    }
    expect(scheduler.stats.ringBytes).toBe(200_000);
    return { device, scheduler, input };
  }

  test.each(['idle', 'still in use'])('to a graph, when it is %s', async (state) => {
    const { scheduler, input } = await setUp();
    if (state === 'idle') await scheduler.synchronize();
    const front = ops.slice(ops.scale(input, 3), 0, 0, 1);
    await scheduler.compute(new Graph([front]));
    expect([...(await scheduler.read(front)), scheduler.stats.ringBytes]).toEqual([6, 0]);
  });

  test.each([
    ['a tensor', ({ scheduler }) => scheduler.tensor('weight', 'f32', [50_000])],
    ['an input', ({ scheduler }) => scheduler.input('another', 'f32', [50_000])],
    ["the device's own buffer", ({ device }) => device.allocate('device', 200_000)],
  ])('to %s, and keeps its value', async (_, allocate) => {
    const parts = await setUp();
    const { scheduler, input } = parts;
    await scheduler.synchronize();
    allocate(parts);
    expect([(await scheduler.read(input))[0], scheduler.stats.ringBytes]).toEqual([2, 0]);
    expect(() => allocate(parts)).toThrow(OutOfMemoryError);
  });
});
