// What is checked of a graph before its submit: indices from the host, and races within it.
import { describe, expect, test } from 'vitest';
import { Graph, GraphError, ops, RaceError, Scheduler } from '../../src/index.js';
import { checkedDevice, uncheckedDevice } from '../support/devices.js';

async function setUp(device = checkedDevice({ keepGoing: true })) {
  const scheduler = new Scheduler(device);
  const cache = scheduler.tensor('cache', 'f32', [1, 4]);
  const rows = scheduler.input('rows', 'f32', [1, 2]);
  const cells = scheduler.input('cells', 'i32', [2]);
  await Promise.all([cache.write([1, 2, 3, 4]), rows.write([10, 20])]);
  /** Gives the last output. */
  const run = async (outputs, indices = [0, 1]) =>
    String((await scheduler.step(new Graph(outputs), [[cells, indices]])).at(-1));
  return { scheduler, cache, rows, cells, run, claim: () => device.sanitizer.claimFindings() };
}

describe('an index out of range', () => {
  test.each([-1, 4, 2 ** 31 - 1])('such as %i is named, and fails one caller only', async (bad) => {
    const { cache, rows, cells, run } = await setUp(uncheckedDevice());
    const picked = ops.getRows(cache, cells);
    const outcomes = await Promise.allSettled([
      run([picked], [3, bad]),
      run([ops.setRows(cache, rows, cells)], [bad, 0]),
      run([picked], [3, 0]),
    ]);
    const refusal = (op, position) =>
      new GraphError(
        `${op}: 'cells' (i32[2]) has ${bad} at position ${position}, and 'cache' (f32[1, 4]) has 4 rows`,
      );
    expect(outcomes.map(({ value, reason }) => value ?? reason)).toEqual([
      refusal('get_rows', 1),
      refusal('set_rows', 0),
      '4,1',
    ]);
  });

  test('is found through views and copies, and only where an op uses it', async () => {
    const { cache, cells, run } = await setUp();
    const [first, second] = [ops.slice(cells, 0, 0, 1), ops.slice(cells, 0, 1, 2)];
    expect(await run([ops.getRows(cache, first)], [2, 9])).toBe('3');
    for (const indices of [second, ops.contiguous(second), ops.concat(first, second, 0)])
      await expect(run([ops.getRows(cache, indices)], [2, 9])).rejects.toThrow('9 at position 1');
  });

  test('is judged by the smallest table that it picks from', async () => {
    const { cache, rows, cells, run } = await setUp();
    const outputs = [ops.getRows(cache, cells), ops.getRows(rows, cells)];
    await expect(run(outputs, [0, 2])).rejects.toThrow("and 'rows' (f32[1, 2]) has 2 rows");
  });

  test('is found in a tensor on the device, and in a raw view', async () => {
    const { scheduler, cache, cells } = await setUp();
    const stored = scheduler.tensor('stored', 'i32', [2]);
    const view = await cells.map();
    for (const [indices, set] of [
      [stored, (value) => stored.write([value], { offset: 1 })],
      [cells, (value) => view.fill(value, 1)],
    ]) {
      const graph = new Graph([ops.getRows(cache, indices)]);
      await set(7);
      await expect(scheduler.step(graph, [])).rejects.toThrow('has 7 at position 1');
      await set(3);
      expect(String(await scheduler.step(graph, []))).toBe('1,4');
    }
  });

  test('that an op has since replaced is no error', async () => {
    const { scheduler, cache, cells, run } = await setUp();
    const stored = scheduler.tensor('stored', 'i32', [2]);
    await stored.write([9, 9]);
    await run([ops.copy(cells, stored)], [2, 3]);
    expect(await run([ops.getRows(cache, stored)])).toBe('3,4');
  });
});

describe('a repeated index', () => {
  test('in setRows is a race of the op with itself', async () => {
    const { cache, rows, cells, run, claim } = await setUp();
    const stored = ops.setRows(cache, rows, cells);
    expect(await run([stored], [2, 1])).toBe('1,20,10,4');
    expect(claim()).toEqual([]);
    await run([stored], [3, 3]);
    const side = { on: 'Virtual0', access: 'write', label: 'cache', op: 'set_rows' };
    expect(claim()).toMatchObject([
      {
        ...{ kind: 'write-after-write', offset: 12, size: 4, earlier: side, later: side },
        cause: expect.stringContaining(
          "position 0 of 'cells' and position 1 of 'cells' both name row 3",
        ),
      },
    ]);
  });

  test('stops the graph before it is submitted', async () => {
    const { scheduler, cache, rows, cells, run, claim } = await setUp(checkedDevice());
    await expect(run([ops.setRows(cache, rows, cells)], [3, 3])).rejects.toThrow(RaceError);
    expect([String(await scheduler.read(cache)), claim().length]).toEqual(['1,2,3,4', 1]);
  });

  test('in getRows is none', async () => {
    const { cache, cells, run } = await setUp();
    expect(await run([ops.getRows(cache, cells)], [3, 3])).toBe('4,4');
  });
});

describe('a read of a leaf and a write to it in one graph', () => {
  const write = { access: 'write', label: expect.stringContaining('cache'), op: 'set_rows' };
  const read = { access: 'read', label: expect.stringContaining('cache'), op: 'scale' };

  test('race if nothing orders them, whichever runs first', async () => {
    const { cache, rows, cells, run, claim } = await setUp();
    const [stored, doubled] = [ops.setRows(cache, rows, cells), ops.scale(cache, 2)];
    await run([stored, doubled]);
    expect(claim()).toMatchObject([{ kind: 'read-after-write', earlier: write, later: read }]);
    await run([doubled, stored]);
    expect(claim()).toMatchObject([{ kind: 'write-after-read', earlier: read, later: write }]);
  });

  test('do not if data or after() does', async () => {
    const { cache, rows, cells, run } = await setUp();
    const store = () => ops.setRows(cache, rows, cells);
    const old = ops.scale(cache, 2);
    expect(await run([store().after(old), old])).toBe('2,4,6,8');
    expect(await run([ops.scale(store(), 2)], [1, 2])).toBe('20,20,40,8');
    expect(await run([ops.scale(cache, 2).after(store())], [2, 3])).toBe('20,20,20,40');
  });

  test('race only for indices that make them meet', async () => {
    const { cache, rows, cells, run, claim } = await setUp();
    const outputs = [ops.setRows(cache, rows, cells), ops.scale(ops.slice(cache, 1, 2, 4), 2)];
    expect([await run(outputs, [1, 0]), claim()]).toEqual(['6,8', []]);
    await run(outputs, [1, 3]);
    expect(claim()).toMatchObject([{ offset: 12, size: 4, earlier: write, later: read }]);
  });

  test('do not race on interleaved parts', async () => {
    const { cache, rows, run } = await setUp();
    const everyOther = (offset) => ops.view(cache, [1, 2], { offset, strides: [1, 2] });
    const stored = ops.copy(rows, everyOther(0));
    const odd = ops.scale(everyOther(1), 2);
    expect(await run([ops.contiguous(stored), odd])).toBe('4,8');
  });

  test('race within one op that moves rows, and not if it goes through a copy', async () => {
    const { cache, run, claim } = await setUp();
    const [front, back] = [ops.slice(cache, 1, 0, 3), ops.slice(cache, 1, 1, 4)];
    expect([await run([ops.copy(ops.contiguous(front), back)]), claim()]).toEqual(['1,2,3', []]);
    await run([ops.copy(front, back)]);
    expect(claim()).toMatchObject([
      { kind: 'write-after-read', earlier: { op: 'copy' }, later: { op: 'copy' } },
    ]);
  });

  test('are left alone with checking off', async () => {
    const { cache, rows, cells, run } = await setUp(uncheckedDevice());
    expect(await run([ops.setRows(cache, rows, cells), ops.scale(cache, 2)])).toBe('20,40,6,8');
  });
});
