import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { deployedVariables } from '../support/processes.js';
import { file } from './engine.js';
import { prompts, startServer } from './llama-server.js';

function residentKiB(pid) {
  return Number(/VmRSS:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);
}

/** Resident memory after 200 requests and after 2,000, four at a time and of many lengths. */
async function memoryOf(env) {
  const server = await startServer({ env });
  const sizes = [];
  for (let done = 4; done <= 2000; done += 4) {
    const ask = (prompt, i) =>
      server.complete(prompt.slice(0, 70 + ((done * 7 + i * 31) % 130)), { n_predict: 3 });
    for (const reply of await Promise.all(prompts.map(ask))) {
      expect((await reply.json()).tokens_predicted).toBeGreaterThan(0);
    }
    if (done === 200 || done === 2000) sizes.push(residentKiB(server.pid));
  }
  expect(await server.stop()).toMatchObject({ status: 0 });
  return sizes;
}

test("a server's memory overhead after 2,000 requests is what it was after 200", async () => {
  const alone = await memoryOf({});
  for (const SANITIZE of ['0', '1']) {
    const attached = await memoryOf(deployedVariables(file, ['--virtual-igpu'], { SANITIZE }));
    const [early, late] = attached.map((size, i) => size - alone[i]);
    console.log(`With SANITIZE=${SANITIZE}, the overhead grew by ${late - early} KiB`);
    // Room for malloc's own slack. That is under 300 bytes a request.
    expect(late - early).toBeLessThan(512);
  }
});
