import { getEventListeners } from 'node:events';
import { describe, expect, test } from 'vitest';
import {
  DeviceError,
  Graph,
  GraphError,
  ops,
  Scheduler,
  ShapeError,
  TypeMismatchError,
  UsageError,
} from '../../src/index.js';
import {
  accumulator,
  checkedDevice,
  computedIndices,
  uncheckedDevice,
} from '../support/devices.js';

function setUp(options, device = checkedDevice()) {
  const scheduler = new Scheduler(device, options);
  const { input, total, graph } = accumulator(scheduler);
  const add = async (value, settings) =>
    String(await scheduler.step(graph, [[input, [value, value]]], settings));
  const read = async (tensor = total) => String(await scheduler.read(tensor));
  return { device, scheduler, input, total, graph, add, read };
}

describe('a step', () => {
  test('overlaps those of other callers through the ring', async () => {
    const { scheduler, add } = setUp();
    expect(await Promise.all([add(1), add(10)])).toEqual(['1,1', '11,11']);
    // The second had a slot of its own, and was submitted before anything had waited for the first.
    expect(scheduler.stats).toMatchObject({ ringBytes: 8, slotWaits: 0, fullWaits: 1 });
  });

  test('races under the direct policy, which is then advised against', async () => {
    const { device, add } = setUp({ inputs: 'direct' }, checkedDevice({ keepGoing: true }));
    await add(1, { outputs: [] });
    expect(await add(10)).toBe('20,20');
    expect(device.sanitizer.claimFindings()).toMatchObject([
      {
        kind: 'write-after-read',
        earlier: { on: 'Virtual0', label: 'x', op: 'add' },
        later: { on: 'host', label: 'x', call: 'Scheduler.step' },
        fix: expect.stringContaining("use the 'ring' input policy"),
      },
    ]);
  });

  test('gives the outputs that are asked for, and with none does not wait', async () => {
    const { scheduler, input, total, add } = setUp();
    expect(await add(1, { outputs: [] })).toBe('');
    expect(scheduler.stats.fullWaits).toBe(0);
    expect(await add(2, { outputs: [ops.slice(total, 0, 1, 2), input] })).toBe('3,2,2');
  });

  test('keeps its outputs from a later read', async () => {
    const { graph, add, read } = setUp();
    await add(1);
    await expect(read(graph.outputs[0])).rejects.toThrow(/'total' .* cannot be read after a step/);
    expect(await read()).toBe('1,1');
  });

  test("may leave out an input that write has set, but not one with another step's values", async () => {
    const { scheduler, input, graph, add, read } = setUp();
    await input.write([1, 2]);
    await Promise.all([scheduler.step(graph, []), scheduler.step(graph, [])]);
    await add(10);
    await expect(scheduler.step(graph, [])).rejects.toThrow(/'x' .* values of an earlier step/);
    expect(await read()).toBe('12,14');
  });

  test.each([
    ['no pairs', ({ input }) => [[input, [1, 2]]], UsageError, /pairs of \[input, values\]/],
    ['an object', () => [{ x: [1, 2] }], UsageError, /pairs of \[input, values\]/],
    ['an input twice', ({ pair }) => [[pair, pair]], UsageError, /gives 'x' .* twice/],
    ['too few values', ({ input }) => [[[input, [1]]]], ShapeError, /needs 2 values, not 1/],
    ['a foreign input', () => [[[setUp().input, [1, 2]]]], GraphError, /another scheduler/],
    ['a bad signal', ({ pair }) => [[pair], { signal: true }], UsageError, /signal/],
    [
      'an output of no graph',
      ({ pair, input }) => [[pair], { outputs: [ops.silu(input)] }],
      GraphError,
      /'silu' .* not an output of the graph/,
    ],
  ])('with %s is refused, and changes nothing', async (_, argumentsOf, Kind, message) => {
    const { scheduler, input, graph, read } = setUp();
    await input.write([7, 7]);
    const step = scheduler.step(graph, ...argumentsOf({ input, pair: [input, [1, 2]] }));
    await expect(step).rejects.toThrow(Kind);
    await expect(step).rejects.toThrow(message);
    expect([await read(input), await read()]).toEqual(['7,7', '0,0']);
  });

  test("fails alone if its caller's callback throws", async () => {
    const { scheduler, input, graph, add } = setUp();
    const failing = () => scheduler.step(graph, [[input, () => JSON.parse('{')]]);
    const outcomes = await Promise.allSettled([failing(), add(1), failing(), add(10)]);
    expect(outcomes.map(({ value, reason }) => value ?? reason.name)).toEqual([
      'SyntaxError',
      '1,1',
      'SyntaxError',
      '11,11',
    ]);
  });
});

describe('an aborted step', () => {
  test("rejects with the signal's reason, and never runs if it was still queued", async () => {
    const { add, read } = setUp();
    const controller = new AbortController();
    const { signal } = controller;
    const steps = [add(1), add(10, { signal }), add(100)];
    controller.abort('gone');
    steps.push(add(1000, { signal }));
    const outcomes = await Promise.all(steps.map((step) => step.catch((reason) => reason)));
    expect([...outcomes, await read()]).toEqual(['1,1', 'gone', '101,101', 'gone', '101,101']);
  });

  test('still runs once it is submitted, and has freed its outputs after a synchronize', async () => {
    const { device, scheduler, input, add, read } = setUp();
    const idle = scheduler.input('idle', 'f32', [1]);
    await add(0);
    const { freeBytes } = device.memory();
    // Waits end on different threads, in any order. The step's own is made the last.
    const { session } = device.sanitizer;
    const letGo = new Promise((resolve) => {
      session.holdWait = (wait) => {
        session.holdWait = undefined;
        return Promise.all([wait(), new Promise(resolve)]);
      };
    });
    const controller = new AbortController();
    const step = add(1, { signal: controller.signal });
    await idle.whenSafeToWrite();
    expect(input.isSafeToWrite()).toBe(false);
    controller.abort();
    await expect(step).rejects.toMatchObject({ name: 'AbortError' });
    expect(await read()).toBe('1,1');
    setImmediate(await letGo);
    await scheduler.synchronize();
    expect(device.memory().freeBytes).toBe(freeBytes);
  });

  test('shares one listener with all others on its signal', async () => {
    const { add } = setUp();
    const { signal } = new AbortController();
    const steps = Array.from({ length: 20 }, () => add(1, { signal }));
    expect(getEventListeners(signal, 'abort')).toHaveLength(1);
    expect(await steps.at(-1)).toBe('20,20');
  });
});

describe('a write', () => {
  test("is lent the input's own memory when that is free, and otherwise a copy", async () => {
    const { scheduler, input, graph, read } = setUp({}, uncheckedDevice());
    const mapped = await input.map();
    const seen = [];
    const fill = (value) => (view) => seen.push(view.fill(value)[0] === mapped[0]);
    await input.write(fill(1));
    await scheduler.compute(graph);
    const waiting = input.write(fill(2));
    expect(seen).toEqual([true, false]);
    await waiting;
    await scheduler.compute(graph);
    expect(await read()).toBe('3,3');
  });

  test('takes an array for a range', async () => {
    const { input, read } = setUp();
    await input.write(Float64Array.of(1, 2));
    await input.write([5], { offset: 1 });
    expect(await read(input)).toBe('1,5');
  });

  test.each([
    ['i32', [1, 2 ** 32], /cannot hold 4294967296, at position 1/],
    ['i32', [0.5, 1], /cannot hold 0.5, at position 0/],
    ['u8', [0, 256], /cannot hold 256, at position 1/],
    ['f32', [1, '2'], /cannot hold .2., at position 1/],
    ['bf16', [1, 2], /bit patterns/],
  ])('of %s refuses %j', async (type, values, message) => {
    const written = setUp().scheduler.input('leaf', type, [2]).write(values);
    await expect(written).rejects.toThrow(TypeMismatchError);
    await expect(written).rejects.toThrow(message);
  });

  test.each([false, true])(
    'refuses a callback that gives a thenable (queued: %s)',
    async (busy) => {
      const { scheduler, input, graph } = setUp();
      // biome-ignore lint/suspicious/noThenProperty: It stands for another library's promise.
      for (const fill of [async () => {}, () => ({ then() {} })]) {
        if (busy) scheduler.synchronize();
        await expect(input.write(fill)).rejects.toThrow(/must not be async/);
        await expect(scheduler.compute(graph)).rejects.toThrow(/a write to 'x' .* failed/);
      }
      await expect(input.write(Promise.resolve([1, 2]))).rejects.toThrow(/an array or a function/);
    },
  );
});

describe.each([
  ['checked', checkedDevice],
  ['unchecked', uncheckedDevice],
])("an error from a queued call has its caller's frame (%s)", (_, open) => {
  const framesOf = async (call) => (await call.catch((error) => error)).stack.split('\n    at ');

  test('and not that of the call before it', async () => {
    const { scheduler, input, graph } = setUp({}, open());
    const computeEarly = () => scheduler.compute(graph);
    const readEarly = () => scheduler.read(input);
    const [computed, read] = await Promise.all([computeEarly(), readEarly()].map(framesOf));
    expect(computed).toContainEqual(expect.stringMatching(/^computeEarly .*step\.test\.ts/));
    expect(read).toContainEqual(expect.stringMatching(/^readEarly .*step\.test\.ts/));
    expect(String(read)).not.toContain('computeEarly');
  });

  test('even if all callers get one failure of the device', async () => {
    const { scheduler, total } = setUp({}, open());
    const row = scheduler.input('row', 'i32', [1]);
    await row.write([9]);
    await scheduler.compute(new Graph([ops.getRows(total, computedIndices(scheduler, row))]));
    const one = () => scheduler.synchronize();
    const another = () => scheduler.synchronize();
    const calls = [one(), another()];
    const stacks = await Promise.all(calls.map(framesOf));
    const callers = stacks.map((frames) =>
      frames.flatMap((at) => /^(one|another) /.exec(at)?.[1] ?? []),
    );
    expect(callers).toEqual([['one'], ['another']]);
    await expect(calls[1]).rejects.toThrow(DeviceError);
  });
});
