import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readLlamaConfig } from '../../src/demo/llama-config.js';
import { loadLlamaWeights } from '../../src/demo/llama-weights.js';
import { Prefill } from '../../src/demo/prefill.js';
import { openSeededModel } from '../../src/demo/sources.js';
import { Graph, openDevice, ops, Sanitizer, Scheduler } from '../../src/index.js';
import { deviceUnderTest } from '../support/devices.js';
import { checkProperty, timings } from '../support/property.js';

const ringDepth = fc.integer({ min: 1, max: 4 });
const bits = (floats) => Buffer.from(floats.buffer).toString('hex');

async function underPolicy(timing, options, work) {
  const sanitizer = new Sanitizer({ keepGoing: true });
  const device = openDevice(deviceUnderTest, { sanitizer, timing, hostCompute: true });
  const scheduler = new Scheduler(device, options);
  const values = await work(scheduler);
  await device.dispose();
  return { values, findings: sanitizer.claimFindings(), ringBytes: scheduler.stats.ringBytes };
}

test('on a llama prompt, ring and copy equal sync bit for bit, and only direct is reported', async () => {
  const file = openSeededModel();
  const config = readLlamaConfig(file);
  const cases = fc.record({
    prompt: fc.int32Array({ min: 0, max: 259, minLength: 1, maxLength: 40, size: 'max' }),
    chunk: fc.integer({ min: 1, max: 16 }),
    ringDepth,
    timing: timings,
  });
  let corrupted = 0;
  await checkProperty(
    30,
    fc.asyncProperty(cases, async ({ prompt, chunk, timing, ...options }) => {
      const run = (inputs) =>
        underPolicy(timing, { inputs, ...options }, async (scheduler) => {
          const weights = await loadLlamaWeights(scheduler, file, config);
          const downloads = await new Prefill(scheduler, config, weights, 40, chunk).submit(prompt);
          return (await Promise.all(downloads.map((download) => download.read()))).map(bits);
        });
      const reference = await run('sync');
      expect(reference.findings).toEqual([]);
      for (const inputs of ['ring', 'copy']) {
        expect(await run(inputs)).toMatchObject({ values: reference.values, findings: [] });
      }
      // The verdict follows from the calls alone, whether or not this timing corrupts.
      const direct = await run('direct');
      expect(direct.findings.length > 0).toBe(prompt.length > chunk);
      if (String(direct.values) !== String(reference.values)) {
        expect(direct.findings[0].kind).toBe('write-after-read');
        corrupted += 1;
      }
    }),
  );
  file.close();
  // Only the virtual device's timing is chosen here, so only there must the race be lost.
  if (deviceUnderTest === 'virtual') expect(corrupted).toBeGreaterThan(5);
});

const length = 4;
const action = fc.oneof(
  fc.record({ write: fc.nat(1), offset: fc.nat(length), count: fc.nat(length), value: fc.nat(9) }),
  fc.record({
    write: fc.nat(1),
    offset: fc.constant(0),
    count: fc.constant(length),
    value: fc.nat(9),
  }),
  fc.record({ compute: fc.nat(2) }),
  fc.record({ compute: fc.nat(2) }),
  fc.record({ download: fc.nat(2), readNow: fc.boolean() }),
);

/** What each download must give, by plain sequential arithmetic. */
function evaluate(actions) {
  const [a, b, total] = [0, 1, 2].map(() => new Float32Array(length));
  const terms = [(i) => a[i], (i) => b[2 + (i % 2)], (i) => a[i] * b[i]];
  const values = [];
  for (const { write, offset, count, value, compute, download } of actions) {
    if (write !== undefined) [a, b][write].fill(value, offset, offset + count);
    if (compute !== undefined) total.set(total.map((old, i) => old / 2 + terms[compute](i)));
    if (download !== undefined) values.push(bits([a, b, total][download]));
  }
  return [...values, bits(total)];
}

/** Whether an input is replaced whole while a write to it has been neither used nor awaited. */
function losesAWrite(actions, awaitEach) {
  const isUnused = [true, true];
  // The first action is made together with the writes that give the inputs their zeros.
  for (const { write, offset, count, compute, download } of actions.slice(0, awaitEach ? 1 : 30)) {
    if (write !== undefined && offset === 0 && count === length && isUnused[write]) return true;
    if (write !== undefined && offset < length && count > 0) isUnused[write] = true;
    for (const input of [[0], [1], [0, 1]][compute] ?? [download]) isUnused[input] = false;
  }
  return false;
}

async function perform(scheduler, actions, awaitEach) {
  const [a, b] = ['a', 'b'].map((name) => scheduler.input(name, 'f32', [length]));
  const total = scheduler.tensor('total', 'f32', [length]);
  const graphs = [a, ops.slice(b, 0, 2, 4), ops.mul(a, b)].map(
    (term) => new Graph([ops.copy(ops.add(ops.scale(total, 0.5), term), total)]),
  );
  const calls = [a.write(() => {}), b.write(() => {})];
  const downloads = [];
  for (const { write, offset, count, value, compute, download, readNow } of actions) {
    if (write !== undefined) {
      const range = { offset, length: Math.min(count, length - offset) };
      calls.push([a, b][write].write((elements) => elements.fill(value), range));
    }
    if (compute !== undefined) calls.push(scheduler.compute(graphs[compute]));
    if (download !== undefined) downloads.push(scheduler.download([a, b, total][download]));
    if (readNow) calls.push(downloads.at(-1).read());
    if (awaitEach) await calls.at(-1);
  }
  downloads.push(scheduler.download(total));
  await Promise.all(calls);
  return (await Promise.all(downloads.map((download) => download.read()))).map(bits);
}

test('any mix of partial writes, views, graphs and downloads gives the sequential result', async () => {
  const cases = fc.record({
    actions: fc.array(action, { maxLength: 30, size: 'max' }),
    inputs: fc.constantFrom('ring', 'ring', 'ring', 'sync', 'copy'),
    ringDepth,
    ringCap: fc.constantFrom(0, 16, 40, 1024),
    timing: timings,
    awaitEach: fc.boolean(),
  });
  await checkProperty(
    200,
    fc.asyncProperty(cases, async ({ actions, timing, awaitEach, ...options }) => {
      const result = await underPolicy(timing, options, (scheduler) =>
        perform(scheduler, actions, awaitEach),
      );
      expect(result.values).toEqual(evaluate(actions));
      expect(
        new Set(result.findings.map(({ kind, earlier }) => `${kind} ${earlier.call}`)),
      ).toEqual(new Set(losesAWrite(actions, awaitEach) ? ['write-after-write Leaf.write'] : []));
      expect(result.ringBytes).toBeLessThanOrEqual(options.ringCap);
    }),
  );
});
