// An unmodified llama-server with four slots and one KV cache.
import { expect, test } from 'vitest';
import { deployedVariables } from '../support/processes.js';
import { file } from './engine.js';
import { agrees, model, prompts, startServer } from './llama-server.js';

const onIgpu = (inputs, ...more) => ['--virtual-igpu', '--inputs', inputs, ...more];

async function serve(options, ask = (server) => server.answers()) {
  const server = await startServer(options);
  const answers = await ask(server);
  return { answers, ...(await server.stop()) };
}

let reference = [];
async function whichAgree(answers) {
  if (reference.length === 0) reference = (await serve({ flags: onIgpu('sync') })).answers;
  return answers.map((answer, i) => agrees(answer, reference[i]));
}
const all = [true, true, true, true];

test('concurrent long prompts get wrong answers with direct, and that is found', async () => {
  const { answers, status, findings } = await serve({ flags: onIgpu('direct', '--keep-going') });
  expect(await whichAgree(answers)).toEqual([false, false, false, false]);
  expect([status, findings[0]]).toMatchObject([
    66,
    { kind: 'write-after-read', earlier: { on: 'Virtual0' }, later: { on: 'host' } },
  ]);
});

test('they get right ones with the ring', async () => {
  const { answers, ...end } = await serve({ flags: onIgpu('ring') });
  expect(await whichAgree(answers)).toEqual(all);
  expect(end).toMatchObject({
    status: 0,
    findings: [],
    backends: [{ graphsAhead: expect.toSatisfy((graphs) => graphs > 10) }],
  });
});

test.each(['SIGINT', 'SIGTERM'])(
  'it streams, logs as it goes, and shuts down cleanly on %s',
  async (signal) => {
    const server = await startServer({ flags: onIgpu('ring') });
    const { body } = await server.complete(prompts[0], {
      stream: true,
      n_predict: 3000,
      ignore_eos: true,
    });
    const reader = body.getReader();
    const first = Buffer.from((await reader.read()).value).toString();
    expect(first).toMatch(/^data: .*"stop":false/);
    expect(first).not.toContain('"stop":true');
    await expect.poll(server.log).toMatch(/listening on/);
    await reader.cancel();
    expect(await server.stop(signal)).toMatchObject({
      status: 0,
      findings: [],
      log: expect.stringMatching(/hostfence: 0 findings in .*\n$/),
    });
  },
);

test('speculative decoding: ring equals sync, and direct is wrong and is found', async () => {
  const args = [
    '-md',
    model,
    '--spec-type',
    'draft-simple',
    '-ngld',
    '99',
    '--spec-draft-p-min',
    '0',
  ];
  const ask = async (server) => (await server.complete(prompts[0], { n_predict: 32 })).json();
  const under = (inputs) => serve({ flags: onIgpu(inputs, '--keep-going'), args }, ask);
  const [sync, ring, direct] = [await under('sync'), await under('ring'), await under('direct')];
  const result = ({ answers }) => [answers.content, answers.completion_probabilities];
  expect(sync.answers.timings.draft_n_accepted).toBeGreaterThan(0);
  expect([sync, ring]).toMatchObject([
    { status: 0, findings: [] },
    { status: 0, findings: [] },
  ]);
  expect(result(ring)).toEqual(result(sync));
  expect(result(direct)).not.toEqual(result(sync));
  expect(direct.status).toBe(66);
});

test('with the settings of `hostfence env` and no Node, it is right, and says once that the ring is engaged', async () => {
  const env = { SANITIZE: '1', ...deployedVariables(file, ['--virtual-igpu']) };
  const { answers, status, log } = await serve({ env });
  expect(await whichAgree(answers)).toEqual(all);
  expect([status, log.match(/^hostfence: .*/gm)]).toEqual([
    0,
    ['hostfence: the ring is engaged on Virtual0'],
  ]);
});
