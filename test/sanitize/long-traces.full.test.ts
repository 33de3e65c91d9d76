import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { cliPath } from '../support/processes.js';
import { alloc, jsonLines, read, write } from '../support/traces.js';

/** Six events of a ring of four slots, in which no label, event or temporary buffer recurs. */
function round(i) {
  const slot = { offset: (i % 4) * 16, size: 16 };
  return jsonLines([
    { op: 'wait', on: 'host', event: `e${i - 4}` },
    write('host', slot, { label: `chunk ${i}` }),
    read('gpu', slot, { label: `kernel ${i}` }),
    { op: 'record', on: 'gpu', event: `e${i}` },
    alloc(`t${i}`),
    { op: 'free', buffer: `t${i}` },
  ]);
}

/** The heap is capped, because V8 otherwise lets garbage pile up for as long as there is room. */
async function peakMemory(events) {
  const child = spawn(process.execPath, ['--max-old-space-size=48', cliPath, 'check', '--json']);
  const send = (text) => new Promise((resolve) => child.stdin.write(text, resolve));
  await send(jsonLines([alloc()]));
  for (let first = 0; first < events / 6; first += 1000) {
    await send(Array.from({ length: 1000 }, (_, i) => round(first + i)).join(''));
  }
  const [, kilobytes] = /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${child.pid}/status`, 'utf8'));
  child.stdin.end(jsonLines([write('host')]));
  const [output, [code]] = await Promise.all([child.stdout.toArray(), once(child, 'close')]);
  expect([code, JSON.parse(output.join('')).findings]).toMatchObject([
    66,
    [{ kind: 'write-after-read', count: 1, earlier: { on: 'gpu' }, later: { on: 'host' } }],
  ]);
  return Number(kilobytes);
}

test('ten million events take the memory of one million', async () => {
  expect(await peakMemory(10_000_000)).toBeLessThan(1.25 * (await peakMemory(1_000_000)));
});
