// https://github.com/vllm-project/vllm/pull/53176: a ring of pinned staging buffers with no wait on
// its slots. It is right until the host gets a whole turn ahead.
import { expect, test } from 'vitest';
import { FencedRing } from '../../src/index.js';
import { outcome, pinned } from '../support/by-hand.js';
import { checkedDevice } from '../support/devices.js';

function roundRobin({ allocate, depth }) {
  const slots = Array.from({ length: depth }, allocate);
  let turn = 0;
  return { acquire: () => slots[turn++ % depth], releaseAt() {} };
}

async function upload(steps, createRing) {
  const device = checkedDevice({ keepGoing: true });
  const stream = device.createStream();
  const ring = createRing({
    allocate: () => pinned(device, 'staging', [0]),
    slotSize: 1,
    depth: 2,
  });
  const results = pinned(device, 'results', Array(steps.length).fill(0));
  for (const [i, step] of steps.entries()) {
    const slot = await ring.acquire();
    slot.write((bytes) => bytes.fill(step));
    stream.copy(slot, results, { toOffset: i });
    ring.releaseAt(stream.record());
  }
  return outcome(device, results, stream);
}

test('with no wait, the third step overwrites the first', async () => {
  expect(await upload([1, 2, 3], roundRobin)).toMatchObject({
    values: [3, 2, 3],
    findings: [
      {
        kind: 'write-after-read',
        earlier: { on: 'Virtual0', access: 'read', label: 'staging', submit: 1 },
        later: { on: 'host', access: 'write', label: 'staging', waitedFor: 0 },
      },
    ],
  });
});

test('within one turn, nothing shows', async () => {
  expect(await upload([1, 2], roundRobin)).toEqual({ values: [1, 2], findings: [] });
});

test('with a fence on each slot, every step is right', async () => {
  const steps = [1, 2, 3, 4, 5];
  expect(await upload(steps, (options) => new FencedRing(options))).toEqual({
    values: steps,
    findings: [],
  });
});
