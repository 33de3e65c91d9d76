import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { onTestFinished, vi } from 'vitest';
import { sampleText } from '../../src/demo/sample-text.js';
import { cliPath } from '../support/processes.js';
import { file, prefix } from './engine.js';
import { denseModel } from './other-models.js';

export const model = file('served.gguf', denseModel());

/** Each is several chunks long, and ends elsewhere. */
export const prompts = [0, 1, 2, 3].map((i) =>
  sampleText.repeat(2).slice(100 * i, 100 * i + 401 + 7 * i),
);

async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

let servers = 0;

/** With `flags` it runs under `hostfence run`, and without them on its own. */
export async function startServer({ engine = prefix, flags, args = [], env = {} }) {
  const port = await freePort();
  const report = file(`server ${++servers}.json`);
  const [program, ...rest] = [
    ...(flags ? [process.execPath, cliPath, 'run', '--report', report, ...flags, '--'] : []),
    `${engine}/bin/llama-server`,
    ...['-m', model, '--host', '127.0.0.1', '--port', String(port), ...args],
    ...'-np 4 --kv-unified -c 4096 -ub 64 -t 1 --cache-ram 0 --no-webui'.split(' '),
  ];
  const child = spawn(program, rest, {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const closed = once(child, 'close');
  onTestFinished(() => child.kill('SIGKILL'));
  let log = '';
  child.stderr.on('data', (data) => {
    log += data;
  });

  const url = `http://127.0.0.1:${port}`;
  await vi.waitUntil(
    () =>
      fetch(`${url}/health`).then(
        ({ ok }) => ok,
        () => false,
      ),
    { timeout: 30_000 },
  );
  const complete = (prompt, more) =>
    fetch(`${url}/completion`, {
      method: 'POST',
      body: JSON.stringify({
        prompt,
        n_predict: 8,
        temperature: 0,
        n_probs: 1,
        cache_prompt: false,
        ...more,
      }),
    });
  return {
    pid: child.pid,
    log: () => log,
    complete,
    /** Asks all prompts at once. */
    answers: () => Promise.all(prompts.map(async (prompt) => (await complete(prompt)).json())),
    async stop(signal = 'SIGTERM') {
      child.kill(signal);
      const [status] = await closed;
      return { status, log, ...(flags && JSON.parse(readFileSync(report, 'utf8'))) };
    },
  };
}

/** How requests share a batch depends on when they arrive, and with it the last bits of a logit. */
export function agrees(answer, reference) {
  const steps = answer.completion_probabilities ?? [];
  return (
    answer.content === reference.content &&
    reference.completion_probabilities.every(
      ({ logprob }, i) => Math.abs(logprob - steps[i]?.logprob) < 0.01,
    )
  );
}
