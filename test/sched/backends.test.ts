// Running on several backends: right results, and no wait but the one that is needed.
import { expect, test } from 'vitest';
import { addItemKernel } from '../../src/contract/kernel-contract.js';
import { DeviceError, DisposedError, defineOp, Graph, ops, Scheduler } from '../../src/index.js';
import { accumulator, checkedDevice, computedIndices, peerOf } from '../support/devices.js';

const waitsOn = (device) => device.sanitizer.report().stats.waits;

async function feed(scheduler, input, graphs, values) {
  for (const [i, value] of values.entries()) {
    await input.write((elements) => elements.fill(value));
    await scheduler.compute(graphs[i % graphs.length]);
  }
}

test('with no device, the CPU computes', async () => {
  const scheduler = new Scheduler([]);
  const { input, total, graph } = accumulator(scheduler);
  await feed(scheduler, input, [graph], [1, 2, 4]);
  expect([...(await scheduler.read(total))]).toEqual([7, 7]);
  await scheduler.dispose();
});

test.each([
  ['reads in place', {}],
  ['uploads', { integrated: false, hostCompute: false }],
])('a CPU result that the device %s moves round a ring, across graphs too', async (_, options) => {
  const scheduler = new Scheduler(checkedDevice(options), { inputs: 'ring' });
  const { input, total } = accumulator(scheduler);
  const graphs = [10, 100].map(
    (factor) => new Graph([ops.copy(ops.add(total, ops.scale(input, factor).on('cpu')), total)]),
  );
  await feed(scheduler, input, graphs, [1, 2, 3, 4, 5]);
  // Only the CPU reads the input, so that stays on its slot.
  expect(scheduler.stats).toEqual({ computes: 5, fullWaits: 0, slotWaits: 3, ringBytes: 128 });
  expect([...(await scheduler.read(total))]).toEqual([690, 690]);
});

test("a device's write to host memory is waited for by the CPU, but not by a download", async () => {
  const device = checkedDevice();
  const scheduler = new Scheduler(device);
  const x = scheduler.input('x', 'f32', [1]);
  const shared = scheduler.tensor('shared', 'f32', [1], { buffer: 'pinned' });
  await feed(scheduler, x, [new Graph([ops.copy(x, shared)])], [3]);
  const download = scheduler.download(shared);
  await x.write((values) => values.fill(0));
  expect(waitsOn(device)).toBe(0);
  const doubled = ops.scale(shared, 2).on('cpu');
  await scheduler.compute(new Graph([doubled]));
  expect([...(await scheduler.read(doubled)), ...(await download.read())]).toEqual([6, 3]);
});

test.each([
  [4, 3 * 4 + 3 * 128],
  [1, 3 * 4],
])(
  'with %i pipeline copies, the host runs four chunks ahead of two devices',
  async (pipelineCopies, ringBytes) => {
    const first = checkedDevice();
    const second = peerOf(first);
    const scheduler = new Scheduler([first, second], { pipelineCopies, ringDepth: 4 });
    const x = scheduler.input('x', 'f32', [1]);
    const total = scheduler.tensor('total', 'f32', [1], { on: second });
    const graph = new Graph([ops.copy(ops.add(total, ops.scale(x, 2).on(first)), total)]);
    await feed(scheduler, x, [graph], [1, 2, 3, 4]);
    expect([waitsOn(first), scheduler.stats.ringBytes]).toEqual([0, ringBytes]);
    await feed(scheduler, x, [graph], [5, 6]);
    expect([scheduler.stats.fullWaits, ...(await scheduler.read(total))]).toEqual([0, 42]);
  },
);

test("reading one device's output does not wait for the other's", async () => {
  const first = checkedDevice();
  const second = peerOf(first);
  const scheduler = new Scheduler([first, second]);
  const [x, y] = ['x', 'y'].map((name) => scheduler.input(name, 'f32', [1]));
  await y.write((values) => values.fill(10));
  const early = ops.scale(x, 2).on(first);
  const late = ops.add(early, y).on(second);
  await feed(scheduler, x, [new Graph([early, late])], [1]);
  expect([...(await scheduler.read(early))]).toEqual([2]);
  expect([x.isSafeToWrite(), y.isSafeToWrite()]).toEqual([true, false]);
  expect([...(await scheduler.read(late))]).toEqual([12]);
});

test('a 256 MiB mask under a smaller cap gives the right result, on one slot', async () => {
  const scheduler = new Scheduler(checkedDevice(), { ringCap: 64 * 2 ** 20 });
  const mask = scheduler.input('mask', 'f32', [2 ** 16, 2 ** 10]);
  const total = scheduler.tensor('total', 'f32', [1, 2 ** 10]);
  const lastColumn = ops.slice(mask, 0, 2 ** 16 - 1, 2 ** 16);
  await feed(
    scheduler,
    mask,
    [new Graph([ops.copy(ops.add(total, lastColumn), total)])],
    [1, 2, 4],
  );
  expect(scheduler.stats).toMatchObject({ ringBytes: 0, slotWaits: 2 });
  expect(new Set(await scheduler.read(total))).toEqual(new Set([7]));
});

test('after reserve, graphs that fit allocate nothing', async () => {
  const device = checkedDevice({ memory: 4096 + 4096 });
  const scheduler = new Scheduler(device, { ringDepth: 1 });
  const x = scheduler.input('x', 'f32', [1024]);
  const graphOf = (length) => new Graph([ops.silu(ops.view(x, [length]))]);
  await scheduler.reserve(graphOf(1024));
  expect(() => device.allocate('device', 1)).toThrow(/no room/);
  await x.write(() => {});
  for (const length of [1, 500, 1024]) await scheduler.compute(graphOf(length));
  expect(waitsOn(device)).toBe(0);
});

test('an arena that must grow waits for the old one only if there is no room for both', async () => {
  const device = checkedDevice({ memory: 4096 + 4096 + 4 });
  const scheduler = new Scheduler(device);
  const x = scheduler.input('x', 'f32', [1024]);
  await x.write((values) => values.fill(1));
  const waits = [];
  for (const length of [256, 512, 1024]) {
    await scheduler.compute(new Graph([ops.scale(ops.view(x, [length]), 2)]));
    waits.push(waitsOn(device) > 0);
  }
  expect(waits).toEqual([false, false, true]);
});

test("disposing of one device ends the scheduler, after the other's work on its memory", async () => {
  const first = checkedDevice();
  const second = peerOf(first, { memory: 128 });
  const scheduler = new Scheduler([first, second]);
  const x = scheduler.input('x', 'f32', [1]);
  await feed(scheduler, x, [new Graph([ops.silu(x).on(second)])], [1]);
  await first.dispose();
  await expect(scheduler.synchronize()).rejects.toThrow(DisposedError);
  await scheduler.dispose();
  expect(second.allocate('device', 128).size).toBe(128);
});

test("after a device's failure, nothing reads what it should have written", async () => {
  const scheduler = new Scheduler(checkedDevice());
  const row = scheduler.input('row', 'i32', [1]);
  const shared = scheduler.tensor('shared', 'f32', [1], { buffer: 'pinned' });
  const table = scheduler.tensor('table', 'f32', [1]);
  const lookUp = ops.copy(ops.getRows(table, computedIndices(scheduler, row)), shared);
  await feed(scheduler, row, [new Graph([lookUp])], [0]);
  const before = scheduler.download(shared);
  await feed(scheduler, row, [new Graph([lookUp])], [5]);
  await expect(scheduler.synchronize()).rejects.toThrow(DeviceError);
  await expect(scheduler.read(shared)).rejects.toThrow(DeviceError);
  await expect(scheduler.compute(new Graph([ops.silu(shared).on('cpu')]))).rejects.toThrow(
    DeviceError,
  );
  expect([...(await before.read())]).toEqual([0]);
});

test("a user's op that a device lacks is compiled for the CPU", async () => {
  const scheduler = new Scheduler(checkedDevice({ unsupportedOps: ['add_item'] }));
  const x = scheduler.input('x', 'f32', [2]);
  const addItem = defineOp({ ...addItemKernel, result: () => x, items: () => 2 });
  const result = addItem([x], { params: [10] });
  const graph = new Graph([result]);
  await feed(scheduler, x, [graph], [1]);
  expect([scheduler.plan(graph).splits[0].backend, ...(await scheduler.read(result))]).toEqual([
    'CPU',
    1,
    11,
  ]);
});
