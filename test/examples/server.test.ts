// examples/server, as it is and with a fault planted in a copy of it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { execute, root, runModule, scratchFolder } from '../support/processes.js';

const file = scratchFolder();
mkdirSync(file('node_modules'));
symlinkSync(root, file('node_modules/hostfence'));
let copies = 0;

const fuzz = (folder, runs) => execute(process.execPath, [`${folder}/fuzz.mjs`, `${runs}`, '1']);

/** Each edit is `[file, text, replacement]`. `lineOf` gives the place of a text in the result. */
function plant(...edits) {
  const folder = file(`server-${++copies}`);
  cpSync(`${root}examples/server`, folder, { recursive: true });
  const read = (name) => readFileSync(`${folder}/${name}`, 'utf8');
  for (const [name, text, replacement] of edits) {
    const parts = read(name).split(text);
    expect(parts.length - 1, `times that ${name} has ${text}`).toBe(1);
    writeFileSync(`${folder}/${name}`, parts.join(replacement));
  }
  const { status, stderr } = fuzz(folder, 20);
  expect(status).toBe(1);
  const lineOf = (text) => {
    const number = read('server.mjs').split(text)[0].split('\n').length;
    return `${folder}/server.mjs:${number}:`;
  };
  return { message: stderr, lineOf };
}

test('under the fuzzer, every client gets the answer that it gets alone', () => {
  const { status, stdout, stderr } = fuzz('examples/server', 40);
  expect([status, stderr]).toEqual([0, '']);
  const [answers, cancellations] = stdout.match(/\d+/g).map(Number);
  expect(answers).toBeGreaterThan(80);
  expect(cancellations).toBeGreaterThan(10);
});

test('over HTTP it serves clients at once as it does alone, and a bad request fails alone', async () => {
  const env = { ...process.env, PORT: '0', SANITIZE: '1' };
  const server = spawn(process.execPath, [`${root}examples/server/main.mjs`], { env });
  onTestFinished(() => void server.kill());
  const [url] = /http\S+/.exec(String(await once(server.stdout, 'data')));
  const ask = async (prompt) => {
    const body = JSON.stringify({ prompt, count: 4 });
    const response = await fetch(url, { method: 'POST', body });
    return `${response.status} ${await response.text()}`;
  };
  const prompts = [[3, 1, 4], [64], Array(70).fill(5), [2, 7]];
  const alone = [];
  for (const prompt of prompts) alone.push(await ask(prompt));
  expect(await Promise.all(prompts.map(ask))).toEqual(alone);
  expect(alone.map((answer) => answer.slice(0, 3))).toEqual(['200', '400', '200', '200']);
  expect(readFileSync(`${root}docs/server.md`, 'utf8')).toContain(`# ${alone[0].slice(4)}`);
});

test("it reads rope's settings from either form of config.json", () => {
  const program = `
    import { readFileSync, writeFileSync } from 'node:fs';
    import { openDevice } from 'hostfence';
    import { tinyCheckpoint } from './examples/server/checkpoint.mjs';
    import { startServer } from './examples/server/server.mjs';
    const { folder, remove } = tinyCheckpoint();
    const config = JSON.parse(readFileSync(folder + '/config.json'));
    for (const rope of [{}, { rope_theta: 5 }, { rope_parameters: { rope_theta: 5 } }, { rope_parameters: { rope_type: 'yarn' } }]) {
      writeFileSync(folder + '/config.json', JSON.stringify({ ...config, ...rope }));
      const answer = startServer(openDevice('virtual'), folder).then((ask) => ask({ prompt: [1, 2, 3], count: 1 }));
      console.log(await answer.then(({ logits }) => logits[0], String));
    }
    remove();`;
  const [usual, flat, nested, scaled] = runModule(program).stdout.split('\n');
  expect(Number(flat)).not.toBe(Number(usual));
  expect([nested, scaled]).toEqual([flat, expect.stringContaining('with plain rope')]);
});

describe('a planted fault leads to its line or its tensor', () => {
  const maskInput = '        [mask, (view) => fillMask(rows, view)],\n';
  const stepCall = 'const [chosen, scores] = await scheduler.step(';

  test('a stale mask', () => {
    const { message, lineOf } = plant(
      ['server.mjs', maskInput, '...(isNew ? [[mask, (view) => fillMask(rows, view)]] : []),\n'],
      [
        'server.mjs',
        'const { graph, next, logits } =',
        'const isNew = !graphs.has(key); const { graph, next, logits } =',
      ],
    );
    expect(message).toMatch(/input 'mask' .* has the values of an earlier step/);
    expect(message).toContain(lineOf(stepCall));
  });

  test('a mask that still shows the cells of the step before', () => {
    const { message } = plant(
      [
        'server.mjs',
        'let stepsInFlight = 0;',
        'let stepsInFlight = 0; const kept = new Float32Array(cacheSize * chunkSize).fill(-Infinity);',
      ],
      ['server.mjs', 'view.fill(-Infinity);', 'view.set(kept);'],
      [
        'server.mjs',
        'view[i * cacheSize + cell] = 0;',
        'view[i * cacheSize + cell] = kept[i * cacheSize + cell] = 0;',
      ],
    );
    expect(message).toMatch(/for client \d, element \d+ of output '(tokens|logits)' is /);
  });

  test('a repeated cache cell', () => {
    const { message, lineOf } = plant([
      'server.mjs',
      'position }) => client.cells[position]',
      'position }) => client.cells[client.submitted - 1]',
    ]);
    // Both caches get the repeated index, and the graph writes the values first.
    expect(message).toMatch(/write-after-write.*\n +Later: write of 'values\.0' by set_rows/);
    expect(message).toMatch(/position \d of 'cells' and position \d of 'cells' both name row/);
    expect(message).toContain(lineOf(stepCall));
  });

  test('an unordered cache read', () => {
    const { message, lineOf } = plant(
      ['model.mjs', 'split(keys)', 'split(keyCache)'],
      [
        'model.mjs',
        'ops.mulMat(ops.contiguous(ops.permute(split(values), [2, 0, 1])), shares)',
        'ops.mulMat(ops.contiguous(ops.permute(split(values), [2, 0, 1])), shares).after(keys)',
      ],
    );
    expect(message).toMatch(/Later: write of 'keys\.0' by set_rows/);
    expect(message).toMatch(/Earlier: read of 'keys\.0 \(view\)' by mul_mat/);
    expect(message).toContain(lineOf(stepCall));
  });

  test('a cleared mapped input', () => {
    const { message, lineOf } = plant(
      ['server.mjs', 'const freeCells =', 'const mapped = await mask.map();\nconst freeCells ='],
      [
        'server.mjs',
        'for (const [i, { client }] of lasts',
        'mapped.fill(0);\nfor (const [i, { client }] of lasts',
      ],
    );
    expect(message).toMatch(/write-after-read[\s\S]*the view of 'mask' from Leaf\.map/);
    expect(message).toContain(lineOf('mask.map()'));
    expect(message).toContain("await whenSafeToWrite() on 'mask'");
  });

  test('a late read', () => {
    const { message, lineOf } = plant(
      [
        'server.mjs',
        'for (const [i, { client }] of lasts',
        'const late = await scheduler.read(logits);\nfor (const [i, { client }] of lasts',
      ],
      ['server.mjs', 'scores.slice', 'late.slice'],
    );
    expect(message).toMatch(/'logits' .* cannot be read after a step/);
    expect(message).toContain(lineOf('scheduler.read(logits)'));
  });
});
