// ggml's CUDA and HIP backends cache a captured graph, and skip comparing its addresses while the
// graph's uid is unchanged. Under a ring, the capture then goes on reading the slot that it saw first.
import { expect, test } from 'vitest';
import { FencedRing, Graph, ops, Scheduler } from '../../src/index.js';
import { outcome, pinned } from '../support/by-hand.js';
import { checkedDevice } from '../support/devices.js';

const steps = [1, 2, 3, 4];

async function replay(keyOf) {
  const device = checkedDevice({ keepGoing: true });
  const stream = device.createStream();
  const ring = new FencedRing({ allocate: () => pinned(device, 'slot', [0]), slotSize: 1 });
  const results = pinned(device, 'results', [0, 0, 0, 0]);
  const captures = new Map();
  for (const [i, step] of steps.entries()) {
    const slot = await ring.acquire();
    slot.write((bytes) => bytes.fill(step));
    const key = keyOf(slot);
    if (!captures.has(key))
      captures.set(key, (toOffset) => stream.copy(slot, results, { toOffset }));
    captures.get(key)(i);
    ring.releaseAt(stream.record());
  }
  return outcome(device, results, stream);
}

test('keyed by the graph alone, a capture reads the old slot, whose fence does not cover it', async () => {
  expect(await replay(() => 'uid')).toMatchObject({
    values: [1, 3, 3, 3],
    findings: [
      {
        kind: 'write-after-read',
        earlier: { on: 'Virtual0', access: 'read', label: 'slot', submit: 2 },
        later: { on: 'host', access: 'write', label: 'slot', waitedFor: 1 },
      },
    ],
  });
});

test('keyed by its addresses too, it reads the new one', async () => {
  expect(await replay((slot) => slot)).toEqual({ values: steps, findings: [] });
});

test("the scheduler's cached graphs follow the ring", async () => {
  const scheduler = new Scheduler(checkedDevice());
  const input = scheduler.input('input', 'f32', [1]);
  const result = ops.contiguous(input);
  const graph = new Graph([result]);
  const downloads = [];
  for (const step of steps) {
    await input.write((values) => values.fill(step));
    await scheduler.compute(graph);
    downloads.push(scheduler.download(result));
  }
  const values = await Promise.all(downloads.map((download) => download.read()));
  expect([values.map(([value]) => value), scheduler.stats.ringBytes]).toEqual([steps, 4]);
});
