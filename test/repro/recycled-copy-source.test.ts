// https://github.com/ggml-org/llama.cpp/pull/26040: the allocator frees a copy's source at the start
// of the split that needs it. A later CPU split reuses the memory while the copy is still pending.
import { expect, test } from 'vitest';
import { Graph, ops, Scheduler } from '../../src/index.js';
import { outcome, pinned } from '../support/by-hand.js';
import { checkedDevice } from '../support/devices.js';

async function runSplits({ waitsForCopy }) {
  const device = checkedDevice({ keepGoing: true });
  const stream = device.createStream();
  const cpuArena = pinned(device, 'cpu arena', [1]);
  const [copy, result] = [device.allocate('device', 1), pinned(device, 'result', [0])];

  stream.copy(cpuArena, copy);
  const copied = stream.record();
  stream.copy(copy, result);
  if (waitsForCopy) await copied.wait();
  cpuArena.write((bytes) => bytes.fill(2));
  return outcome(device, result, stream);
}

test("the device gets the later CPU split's result", async () => {
  expect(await runSplits({ waitsForCopy: false })).toMatchObject({
    values: [2],
    findings: [
      {
        kind: 'write-after-read',
        earlier: { on: 'Virtual0', access: 'read', op: 'copy', label: 'cpu arena' },
        later: { on: 'host', access: 'write', label: 'cpu arena' },
      },
    ],
  });
});

test('after a wait for the copy, it gets its own', async () => {
  expect(await runSplits({ waitsForCopy: true })).toEqual({ values: [1], findings: [] });
});

test('the scheduler reuses the same memory, and adds that wait', async () => {
  const device = checkedDevice({ integrated: false, hostCompute: false });
  const scheduler = new Scheduler(device, { inputs: 'ring' });
  const x = scheduler.input('x', 'f32', [1]);
  await x.write((values) => values.fill(1));
  // The second CPU split needs nothing from the device, so no data makes it wait.
  const outputs = [2, 3].map((factor) => ops.scale(ops.scale(x, factor).on('cpu'), 10).on(device));
  const graph = new Graph(outputs);

  const plan = scheduler.plan(graph);
  expect(plan.memory).toContainEqual({ name: 'Virtual_Host exchange', bytes: 128, slots: 2 });
  expect(plan.splits[2].fences).toMatchObject([{ waiter: 'host', backend: 'Virtual0', split: 2 }]);
  await scheduler.compute(graph);
  const values = await Promise.all(outputs.map((output) => scheduler.read(output)));
  expect(values.map(([value]) => value)).toEqual([20, 30]);
  expect(scheduler.stats.slotWaits).toBe(0);
});
