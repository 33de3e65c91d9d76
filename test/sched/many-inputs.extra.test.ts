// A guard that looks at every input in every call needs more than a minute for these.
import { expect, test } from 'vitest';
import { runModule } from '../support/processes.js';
import { firstRowInCi } from '../support/rows.js';

const program = (last) => `
  import { Graph, openDevice, ops, Scheduler } from 'hostfence';
  const device = openDevice('virtual');
  const scheduler = new Scheduler(device);
  const inputs = Array.from({ length: 8000 }, (_, i) => scheduler.input('x' + i, 'f32', [4]));
  const sum = inputs.reduce((total, input) => ops.add(total, input));
  for (const input of inputs) await input.write((elements) => elements.fill(1));
  const kept = (await inputs.at(-1).map()).fill(1);
  await scheduler.compute(new Graph([sum]));
  ${last}
  const total = (await scheduler.read(sum).catch(() => []))[0];
  const findings = device.sanitizer.claimFindings();
  console.log(JSON.stringify({ total, findings, seconds: process.cpuUsage().user / 1e6 }));`;

test.each(firstRowInCi(['trap', 'compare']))(
  '8,000 inputs in one scheduler, under the %s guard',
  (guard) => {
    const run = (last) =>
      JSON.parse(
        runModule(program(last), { SANITIZE: '1', HOSTFENCE_OPTIONS: `guard=${guard}` }).stdout,
      );
    const clean = run('');
    expect(clean).toMatchObject({ total: 8000, findings: [] });
    expect(clean.seconds).toBeLessThan(20);
    expect(run('kept[0] = 2;').findings).toMatchObject([
      {
        ...{ kind: 'write-after-read', guard },
        earlier: { access: 'read', label: 'x7999' },
        later: { on: 'host', access: 'write' },
      },
    ]);
  },
);

// Each shape leaves every write unused, so that all of them are remembered at once.
const awaitings = {
  'one after another': 'for (const input of inputs) await input.write([1]);',
  'each after a promise that knows of the first half': `
    for (const input of inputs.splice(0, inputs.length / 2)) await input.write([1]);
    const ready = (async () => {})();
    for (const input of inputs) await ready, await input.write([1]);`,
  'by one task, though made by many': `
    const tasks = inputs.map(async (input) => (await null, input.write([1])));
    for (const task of tasks) await task;`,
};

test.each(Object.entries(awaitings))('writes that are awaited %s take linear time', (_, writes) => {
  const secondsFor = (length) => {
    const source = `
      import { openDevice, Scheduler } from 'hostfence';
      const scheduler = new Scheduler(openDevice('virtual'));
      const inputs = Array.from({ length: ${length} }, () => scheduler.input('x', 'f32', [1]));
      const last = inputs.at(-1);
      const start = process.cpuUsage();
      ${writes}
      console.log(process.cpuUsage(start).user / 1e6);
      await Promise.all([scheduler.synchronize(), last.write([2])]);`;
    const result = runModule(source, { SANITIZE: '1', HOSTFENCE_OPTIONS: 'guard=none' });
    expect(result).toMatchObject({ status: 0, stderr: '' });
    return Number(result.stdout);
  };
  // Linear growth gives at most 8, and quadratic growth up to 64.
  expect(secondsFor(16_000) / secondsFor(2000)).toBeLessThan(12);
});
