// https://github.com/vllm-project/vllm/pull/25279: under asynchronous scheduling, a step updates
// pinned tables before it waits for the last step's uploads. An output thread waits beside it.
import { expect, test } from 'vitest';
import { markedSides, sidesIn } from '../support/marked-lines.js';
import { root } from '../support/processes.js';
import { prints, programs, pytorch, unchecked } from '../support/pytorch.js';

const source = `${programs}/vllm_25279.py`;
const run = (twin, options) => pytorch([`${root}${source}`, twin], options);
const right = prints('[101, 202, 303]');

test("the update is found, however soon the output thread's wait comes", () => {
  const { status, findings } = run('racy');
  expect(status).toBe(66);
  expect(findings.map((finding) => sidesIn(source, finding))).toEqual([
    markedSides(source, 'block table'),
  ]);
});

test('a wait before the update mends it', () => {
  expect(run('fixed')).toMatchObject(right);
  expect(run('fixed', unchecked)).toMatchObject(right);
});

test('so does the ring', () => {
  expect(run('racy', { flags: ['--inputs', 'ring'] })).toMatchObject(right);
});
