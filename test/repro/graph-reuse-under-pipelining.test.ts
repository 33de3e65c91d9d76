// https://github.com/ggml-org/llama.cpp/pull/20463: with pipeline copies, the slot moves on only when
// a graph is allocated. A reused graph keeps its slot, so its next inputs land under the last batch.
import { expect, test } from 'vitest';
import { Graph, ops, Scheduler } from '../../src/index.js';
import { outcome, pinned } from '../support/by-hand.js';
import { checkedDevice, peerOf } from '../support/devices.js';

const batches = [1, 2, 3, 4];

async function pipeline({ reusesGraph }) {
  const first = checkedDevice({ keepGoing: true });
  const second = peerOf(first);
  const streams = [first.createStream(), second.createStream()];
  const slots = batches.map(() => ({
    input: pinned(first, 'input', [0]),
    hidden: second.allocate('device', 1),
  }));
  const results = pinned(second, 'results', [0, 0, 0, 0]);

  for (const [i, batch] of batches.entries()) {
    const { input, hidden } = slots[reusesGraph ? 0 : i];
    input.write((bytes) => bytes.fill(batch));
    streams[0].wait(streams[1].record());
    streams[0].copy(input, hidden);
    streams[1].wait(streams[0].record());
    streams[1].copy(hidden, results, { toOffset: i });
  }
  return outcome(first, results, ...streams);
}

test('a reused graph computes the last batch four times', async () => {
  expect(await pipeline({ reusesGraph: true })).toMatchObject({
    values: [4, 4, 4, 4],
    findings: [
      {
        kind: 'write-after-read',
        count: 3,
        earlier: { on: 'Virtual0', access: 'read', label: 'input' },
        later: { on: 'host', access: 'write', label: 'input' },
      },
    ],
  });
});

test('a graph that is allocated for each batch computes each', async () => {
  expect(await pipeline({ reusesGraph: false })).toEqual({ values: batches, findings: [] });
});

test('the scheduler moves on with a reused graph too, and the host never waits', async () => {
  const first = checkedDevice();
  const second = peerOf(first);
  const scheduler = new Scheduler([first, second]);
  const input = scheduler.input('input', 'f32', [1]);
  const result = ops.scale(ops.scale(input, 2).on(first), 5).on(second);
  const graph = new Graph([result]);

  const downloads = [];
  for (const batch of batches) {
    await input.write((values) => values.fill(batch));
    await scheduler.compute(graph);
    downloads.push(scheduler.download(result));
  }
  expect(first.sanitizer.report().stats.waits).toBe(0);
  const values = await Promise.all(downloads.map((download) => download.read()));
  expect(values.map(([value]) => value)).toEqual([10, 20, 30, 40]);
});
