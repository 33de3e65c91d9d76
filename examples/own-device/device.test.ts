import { Graph, ops, Sanitizer, Scheduler } from 'hostfence';
import { deviceContract } from 'hostfence/contract';
import { expect, test } from 'vitest';
import { openPromiseDevice } from './device.js';

test.each(deviceContract(openPromiseDevice))('$name', async ({ name, run }) => {
  // Only a device that compiles C++ can run a user's kernel.
  const skipped = name.includes('compiles') ? 'it compiles no kernels' : undefined;
  expect(await run()).toEqual({ skipped });
});

async function embedInChunks(inputs) {
  const sanitizer = new Sanitizer({ keepGoing: true });
  const device = openPromiseDevice({ sanitizer });
  const scheduler = new Scheduler(device, { inputs });
  const table = scheduler.tensor('table', 'f32', [1, 4]);
  await table.write((rows) => rows.set([10, 20, 30, 40]));
  const tokens = scheduler.input('tokens', 'i32', [2]);
  const embeddings = ops.getRows(table, tokens);
  const graph = new Graph([embeddings]);

  const downloads = [];
  for (const first of [0, 2]) {
    await tokens.write((ids) => ids.set([first, first + 1]));
    await scheduler.compute(graph);
    downloads.push(scheduler.download(embeddings));
  }
  const chunks = await Promise.all(downloads.map((download) => download.read()));
  await device.dispose();
  return { values: chunks.flatMap((chunk) => [...chunk]), findings: sanitizer.claimFindings() };
}

test('an input that is rewritten under its upload is wrong, and is caught', async () => {
  expect(await embedInChunks('direct')).toMatchObject({
    values: [30, 40, 30, 40],
    findings: [
      {
        kind: 'write-after-read',
        earlier: { on: 'Promises0', op: 'copy', label: 'tokens' },
        later: { on: 'host', label: 'tokens' },
      },
    ],
  });
});

test('with the ring it is right', async () => {
  expect(await embedInChunks('ring')).toEqual({ values: [10, 20, 30, 40], findings: [] });
});

test('an op that the device lacks runs on the CPU', async () => {
  const device = openPromiseDevice({ sanitizer: new Sanitizer() });
  const scheduler = new Scheduler(device);
  const x = scheduler.tensor('x', 'f32', [2]);
  await x.write((values) => values.set([1, 2]));
  const doubled = ops.scale(x, 2);
  const result = ops.add(ops.mul(doubled, doubled), x);
  const graph = new Graph([result]);
  const { splits } = scheduler.plan(graph);
  expect(splits.map(({ backend }) => backend)).toEqual(['Promises0', 'CPU', 'Promises0']);
  await scheduler.compute(graph);
  expect([...(await scheduler.read(result))]).toEqual([5, 18]);
  await device.dispose();
});
