// https://github.com/ggml-org/llama.cpp/issues/25992: a server with four slots and one KV cache
// gives a client another client's answer.
import { expect, test } from 'vitest';
import { Graph, ops, Scheduler } from '../../src/index.js';
import { checkedDevice } from '../support/devices.js';

const secrets = [11, 22, 33, 44];

/** Each request stores its prompt in its slot of the cache, and is answered from that slot. */
async function serve(inputs) {
  const device = checkedDevice({ keepGoing: true });
  const scheduler = new Scheduler(device, { inputs });
  const cache = scheduler.tensor('cache_k', 'f32', [1, secrets.length]);
  const prompt = scheduler.input('inp_embd', 'f32', [1]);
  const slot = scheduler.input('inp_k_idxs', 'i32', [1]);
  const answer = ops.getRows(ops.setRows(cache, prompt, slot), slot);
  const graph = new Graph([answer]);

  const replies = [];
  for (const [client, secret] of secrets.entries()) {
    await prompt.write((values) => values.fill(secret));
    await slot.write((indices) => indices.fill(client));
    await scheduler.compute(graph);
    replies.push(scheduler.download(answer));
  }
  const answers = await Promise.all(replies.map(async (reply) => (await reply.read())[0]));
  return { answers, findings: device.sanitizer.claimFindings() };
}

test("read in place, every client receives the fourth one's answer", async () => {
  const rewritten = (label) => ({
    kind: 'write-after-read',
    count: 3,
    earlier: { on: 'Virtual0', access: 'read', label },
    later: { on: 'host', access: 'write', label },
  });
  expect(await serve('direct')).toMatchObject({
    answers: [44, 44, 44, 44],
    findings: [rewritten('inp_embd'), rewritten('inp_k_idxs')],
  });
});

test.each(['ring', 'sync', 'copy'])('with %s, each receives its own', async (inputs) => {
  expect(await serve(inputs)).toEqual({ answers: secrets, findings: [] });
});
