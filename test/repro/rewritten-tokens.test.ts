// https://github.com/ggml-org/llama.cpp/pull/25863: the host writes the next chunk's tokens into
// pinned memory that the GPU has not read yet.
import { expect, test } from 'vitest';
import { Graph, ops, Scheduler } from '../../src/index.js';
import { checkedDevice } from '../support/devices.js';

async function embedInChunks(inputs) {
  const device = checkedDevice({ keepGoing: true });
  const scheduler = new Scheduler(device, { inputs });
  const table = scheduler.tensor('token_embd', 'f32', [1, 6]);
  await table.write((rows) => rows.set([10, 11, 12, 13, 14, 15]));
  const tokens = scheduler.input('inp_tokens', 'i32', [2]);
  const embeddings = ops.getRows(table, tokens);
  const graph = new Graph([embeddings]);

  const downloads = [];
  for (const first of [0, 2, 4]) {
    await tokens.write((ids) => ids.set([first, first + 1]));
    await scheduler.compute(graph);
    downloads.push(scheduler.download(embeddings));
  }
  const chunks = await Promise.all(downloads.map((download) => download.read()));
  return {
    values: chunks.flatMap((chunk) => [...chunk]),
    findings: device.sanitizer.claimFindings(),
  };
}

test('read in place, every chunk gets the last tokens', async () => {
  expect(await embedInChunks('direct')).toMatchObject({
    values: [14, 15, 14, 15, 14, 15],
    findings: [
      {
        kind: 'write-after-read',
        buffer: 'Virtual_Host',
        offset: 0,
        size: 8,
        count: 2,
        earlier: { on: 'Virtual0', access: 'read', label: 'inp_tokens', op: 'get_rows' },
        later: { on: 'host', access: 'write', label: 'inp_tokens' },
      },
    ],
  });
});

test.each(['ring', 'sync', 'copy'])('with %s, each chunk gets its own', async (inputs) => {
  expect(await embedInChunks(inputs)).toEqual({ values: [10, 11, 12, 13, 14, 15], findings: [] });
});
