// conda-forge's Ollama for CUDA, on the virtual runtime. Its ggml is inside a Go program.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { ollamaPrefix } from '../../scripts/tools.mjs';
import { sampleText } from '../../src/demo/sample-text.js';
import { succeeds } from '../support/consumer.js';
import { modelWith } from '../support/models.js';
import { cliPath, execute } from '../support/processes.js';
import { file } from './engine.js';

const ollama = `${ollamaPrefix()}/bin/ollama`;

async function freeAddress() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return `127.0.0.1:${port}`;
}

test('it offloads a model and answers, with no finding', async () => {
  const env = { HOME: file('.'), OLLAMA_HOST: await freeAddress(), OLLAMA_NO_CLOUD: '1' };
  const command = [
    cliPath,
    'run',
    '--virtual-cuda',
    '--report',
    file('report.json'),
    '--',
    ollama,
    'serve',
  ];
  const run = spawn(process.execPath, command, {
    env: { ...process.env, ...env },
    stdio: 'ignore',
  });
  onTestFinished(() => void run.kill());
  await vi.waitFor(() => fetch(`http://${env.OLLAMA_HOST}/api/tags`), 60_000);

  file('tiny.gguf', modelWith());
  succeeds(execute(ollama, ['create', 'tiny', '-f', file('Modelfile', 'FROM ./tiny.gguf\n')], env));
  const request = {
    model: 'tiny',
    prompt: sampleText.slice(0, 500),
    raw: true,
    stream: false,
    options: { num_predict: 4, num_batch: 64 },
  };
  const response = await fetch(`http://${env.OLLAMA_HOST}/api/generate`, {
    method: 'POST',
    body: JSON.stringify(request),
  });
  expect(await response.json()).toMatchObject({ done: true, prompt_eval_count: 501 });

  run.kill('SIGINT');
  expect(await once(run, 'exit')).toEqual([0, null]);
  const { findings, runtimes } = JSON.parse(readFileSync(file('report.json'), 'utf8'));
  expect(findings).toEqual([]);
  expect(runtimes[0].kernels).toBeGreaterThan(100);
});
