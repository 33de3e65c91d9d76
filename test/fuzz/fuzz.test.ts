import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { assertCase, chunkings, fuzzCases, fuzzGraph } from '../../src/fuzz/index.js';
import { Graph, ops, Scheduler } from '../../src/index.js';
import { ciFuzz, ciRuns } from '../support/fuzz-budget.js';
import { execute, hostfence } from '../support/processes.js';
import { checkProperty } from '../support/property.js';

test("CI's share of `hostfence fuzz` is clean, and did compute and compare", () => {
  const { status, stdout, stderr } = hostfence(ciFuzz);
  const report = JSON.parse(stdout);
  expect(report).toMatchObject({ runs: ciRuns, failures: 0, seed: 1, counterexample: null });
  expect([status, stderr]).toEqual([0, '']);
  expect(report.computes).toBeGreaterThan(4 * ciRuns);
  expect(report.comparisons).toBeGreaterThan(report.computes);
  expect(report.refusals).toBeLessThan(report.computes / 5);
});

describe('fuzzGraph', () => {
  /** Gives each item's number, or whatever `valueAt` makes of it and its place in its chunk. */
  const echo =
    (valueAt = (item) => item) =>
    async ({ device, chunks, chunkSize }) => {
      const scheduler = new Scheduler(device);
      const x = scheduler.input('x', 'f32', [chunkSize]);
      const downloads = [];
      for (const { start, length } of chunks) {
        await x.write((view) => view.set(view.map((_, i) => valueAt(start + i, i))));
        const front = ops.contiguous(ops.slice(x, 0, 0, length));
        await scheduler.compute(new Graph([front]));
        downloads.push(scheduler.download(front));
      }
      const parts = await Promise.all(downloads.map((download) => download.read()));
      return parts.flatMap((part) => [...part]);
    };
  const options = { length: 6, runs: 15, seed: 1 };

  test("finds the bug in the example's double buffer, and passes its fix", () => {
    expect(execute(process.execPath, ['examples/double-buffer.mjs'])).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(
        /^With 2 in flight it fails with 3 chunks .*timing late.*\nwrite-after-read.*\n.*write of 'ping'.*\n.*triple .*double-buffer[\s\S]*Earlier: read of 'ping[\s\S]*With 1 in flight it passes 100 runs/,
      ),
    });
  });

  test('fails a result that depends on the chunking, unless that is expected', async () => {
    const placeInChunk = echo((_, place) => place);
    await expect(fuzzGraph(options, placeInChunk)).rejects.toMatchObject({
      name: 'FuzzError',
      message: expect.stringMatching(/^fails with 2 chunks .* seed 1:\n.*number \d is 0, not \d/),
      failure: { kind: 'wrong-result' },
    });
    const expected = (chunks) => chunks.flatMap(({ length }) => [...Array(length).keys()]);
    expect(await fuzzGraph({ ...options, expected }, placeInChunk)).toEqual({ runs: 15, seed: 1 });
    expect(await fuzzGraph(options, echo())).toEqual({ runs: 15, seed: 1 });
  });

  test.each([
    ['uses no device', async () => [1], /no work, so nothing was checked/],
    ['returns nothing', async (trial) => void (await echo()(trial)), /must give the numbers/],
    ['throws', () => JSON.parse('{'), /SyntaxError/],
    ['hangs', () => new Promise(() => {}), /not done after 1 s/],
  ])('does not pass code that %s', async (_, code, cause) => {
    await expect(fuzzGraph({ ...options, timeoutSeconds: 1 }, code)).rejects.toThrow(cause);
  });
});

test('a case that would check nothing is refused', async () => {
  const [sound] = fc.sample(fuzzCases(), { seed: 1, numRuns: 1 });
  await expect(assertCase({ ...sound, prompts: [] })).rejects.toThrow(/prompts must be a list/);
  await expect(assertCase({ ...sound, prompts: [0] })).rejects.toThrow(/at least 1, not 0/);
});

test('a chunking covers every item once, in order', async () => {
  const withLength = fc
    .integer({ min: 1, max: 200 })
    .chain((length) => fc.tuple(fc.constant(length), chunkings(length)));
  await checkProperty(
    100,
    fc.asyncProperty(withLength, async ([total, chunks]) => {
      const items = chunks.flatMap(({ start, length }) =>
        Array.from({ length }, (_, i) => start + i),
      );
      expect(items).toEqual([...Array(total).keys()]);
      expect(chunks.every(({ length }) => length > 0)).toBe(true);
    }),
  );
});
