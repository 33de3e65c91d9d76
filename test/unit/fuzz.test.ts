import { mkdirSync, symlinkSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { assertCase, chunkings, fuzzCases, fuzzGraph } from '../../src/fuzz/index.js';
import { Graph, ops, Scheduler } from '../../src/index.js';
import { ciFuzz, ciRuns } from '../support/fuzz-budget.js';
import { cliPath, execute, hostfence, root, scratchFolder } from '../support/processes.js';
import { checkProperty } from '../support/property.js';

const file = scratchFolder();
const fuzz = (flags, env) => hostfence(['fuzz', ...flags.split(' ')], env);
const reportOf = (flags) => JSON.parse(fuzz(`${flags} --json`).stdout);

describe('hostfence fuzz', () => {
  test("CI's share is clean, and did compute and compare", () => {
    const { status, stdout, stderr } = hostfence(ciFuzz);
    const report = JSON.parse(stdout);
    expect(report).toMatchObject({ runs: ciRuns, failures: 0, seed: 1, counterexample: null });
    expect([status, stderr]).toEqual([0, '']);
    expect(report.computes).toBeGreaterThan(4 * ciRuns);
    expect(report.comparisons).toBeGreaterThan(report.computes);
    expect(report.refusals).toBeLessThan(report.computes / 5);
  });

  test('direct fails and shrinks to two chunks, and its command and its test replay that', () => {
    const { status, stdout } = fuzz('--inputs direct --seed 7 --runs 8');
    const [, verdict, replay, pasted] =
      /^(Case \d+ fails.*?)\n\nReplay it with: hostfence fuzz (.*?)\n\nOr as a test:\n\n(.*;)\n\n8 cases/s.exec(
        stdout,
      );
    expect(status).toBe(66);
    expect(verdict).toMatch(
      /to 2 chunks:\n\nwrite-after-read.*\n +Later: write .* on the host[\s\S]*Earlier: read/,
    );
    expect(fuzz(replay)).toMatchObject({ status: 66, stdout: expect.stringContaining(pasted) });

    mkdirSync(file('node_modules'));
    symlinkSync(root, file('node_modules/hostfence'));
    const run = (source) => execute(process.execPath, [file('pasted.mjs', source)]);
    expect(run(pasted)).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('write-after-read'),
    });
    expect(run(pasted.replace("'direct'", "'ring'")).status).toBe(0);
  });

  test('neither workers nor shards change the result', () => {
    const flags = '--inputs direct --seed 3 --runs 45';
    const whole = reportOf(`${flags} --workers 1`);
    expect(whole.failures).toBeGreaterThan(5);
    expect(reportOf(`${flags} --workers 3`)).toEqual(whole);
    const shards = ['1/2', '2/2'].map((shard) => reportOf(`${flags} --shard ${shard}`));
    for (const key of ['runs', 'failures', 'computes', 'comparisons']) {
      expect(shards[0][key] + shards[1][key]).toBe(whole[key]);
    }
    expect(shards.map(({ counterexample }) => counterexample)).toContainEqual(whole.counterexample);
  });

  test('a terminal gets a progress bar', () => {
    const terminal = 'data:text/javascript,process.stderr.isTTY=true;process.stderr.columns=99';
    const command = ['--import', terminal, cliPath, 'fuzz', '--runs', '2', '--seed', '5'];
    expect(execute(process.execPath, command)).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(/seed 5 .* 0\/2 cases/),
      stdout: expect.stringMatching(/^2 cases, 0 failures \(seed 5; .*\)\n$/),
    });
  });

  test.each([
    ['--runs 0', 2, /--runs.*whole number/],
    ['--shard 3/2', 2, /I from 1 to N/],
    ['--inputs rign', 2, /inputs must be direct, copy, sync or ring/],
    ['--case 3', 2, /--case needs --seed/],
    ['--runs 1 --shard 2/2', 69, /nothing was checked/],
  ])('%s exits %i with one message', (flags, status, cause) => {
    const result = fuzz(flags);
    expect(result).toMatchObject({ status, stdout: '', stderr: expect.stringMatching(cause) });
    expect(result.stderr.trimEnd().split('\n')).toHaveLength(1);
  });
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
