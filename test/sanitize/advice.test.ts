// A report's advice is in the terms of whoever made the racing access.
import { describe, expect, test } from 'vitest';
import { Scheduler } from '../../src/index.js';
import { formatFinding } from '../../src/sanitize/report.js';
import { accumulator, checkedDevice } from '../support/devices.js';
import { hostfence, scratchFolder } from '../support/processes.js';

const file = scratchFolder();

describe.each(['trap', 'compare'])('under the %s guard, a raw write', (guard) => {
  async function clearAfterCompute(waits) {
    const device = checkedDevice({ guard });
    const scheduler = new Scheduler(device);
    const { input, total, graph } = accumulator(scheduler);
    const mapIt = () => input.map();
    const view = (await mapIt()).fill(1);
    await scheduler.compute(graph);
    if (waits) await input.whenSafeToWrite();
    view.fill(0);
    const outcome = await scheduler.read(total).then(String, ({ message }) => message);
    return { outcome, findings: device.sanitizer.claimFindings() };
  }

  test('names its tensor and the call of map, and is told to wait', async () => {
    const { outcome, findings } = await clearAfterCompute(false);
    expect(findings).toMatchObject([
      {
        kind: 'write-after-read',
        earlier: { on: 'Virtual0', label: 'x' },
        later: { on: 'host', view: { label: 'x', call: 'Leaf.map' } },
      },
    ]);
    for (const text of [outcome, formatFinding(findings[0])]) {
      expect(text).toMatch(/view of 'x'.*Leaf\.map.*\n.*mapIt .*advice\.test\.ts/);
      expect(text).toMatch(/await whenSafeToWrite\(\) on 'x'/i);
      expect(text).not.toMatch(/\bring\b/);
    }
  });

  test('is clean once it follows that advice', async () => {
    expect(await clearAfterCompute(true)).toEqual({ outcome: '1,1', findings: [] });
  });
});

test('a stream of your own is told to wait for an event, as it has no input policy', () => {
  const device = checkedDevice();
  const [from, to] = [device.allocate('pinned', 2), device.allocate('device', 2)];
  device.createStream().copy(from, to);
  expect(() => from.write(() => {})).toThrow(
    /Fix: before the write, make the host wait.*\n +Guard/,
  );
  expect(device.sanitizer.claimFindings()).toHaveLength(1);
});

test('so is a trace', () => {
  const events = [
    { op: 'alloc', buffer: 'p', size: 8 },
    { op: 'access', on: 's1', reads: [{ buffer: 'p' }] },
    { op: 'access', on: 'host', writes: [{ buffer: 'p' }] },
  ];
  const trace = file('racy.jsonl', events.map((each) => JSON.stringify(each)).join('\n'));
  const { status, stdout, stderr } = hostfence(['check', trace]);
  expect([status, stdout + stderr]).toEqual([
    66,
    expect.stringMatching(/Fix: .* wait for an event/),
  ]);
  expect(stdout + stderr).not.toMatch(/\bring\b/);
});
