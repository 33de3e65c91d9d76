import { describe, expect, test } from 'vitest';
import { fuzzGraph, fuzzServer } from '../../src/fuzz/index.js';
import { Graph, ops, Scheduler, UsageError } from '../../src/index.js';

/** A server that doubles a number, and whose handler `handlerOf` writes. */
const doubling =
  (handlerOf) =>
  async ({ device, ...trial }) => {
    const scheduler = new Scheduler(device);
    const x = scheduler.input('x', 'f32', [1]);
    const doubled = ops.scale(x, 2);
    const graph = new Graph([doubled]);
    const double = async (value, signal) =>
      (await scheduler.step(graph, [[x, [value]]], { signal }))[0];
    return handlerOf({ scheduler, x, doubled, graph, double, ...trial });
  };
const options = { requests: [1, 2, 3], runs: 30, seed: 1 };
const failureOf = (settings, handlerOf) =>
  fuzzServer({ ...options, ...settings }, doubling(handlerOf)).then(
    () => 'it passed',
    ({ message }) => message,
  );

test('a server of steps passes, with answers and cancellations, and one seed gives one run', async () => {
  const run = async () => {
    const log = [];
    const logged = ({ double, pause, chunkSize }) => {
      log.push(chunkSize);
      return async (value, signal) => {
        await pause();
        const answer = await double(value, signal);
        log.push(answer[0]);
        return answer;
      };
    };
    return { ...(await fuzzServer(options, doubling(logged))), log };
  };
  const first = await run();
  expect(first.answers).toBeGreaterThan(50);
  expect(first.cancellations).toBeGreaterThan(5);
  expect(await run()).toEqual(first);
});

describe('it finds, with the fewest clients', () => {
  test('separate calls in a handler', async () => {
    const separate =
      ({ scheduler, x, graph, doubled }) =>
      async (value) => {
        await x.write([value]);
        await scheduler.compute(graph);
        return scheduler.read(doubled);
      };
    expect(await failureOf({}, separate)).toMatch(
      /^fails with 2 clients, .* seed 1:\nwrite-after-write.*\n.*write of 'x'.*\n.*fuzz-server\.test/,
    );
  });

  test('a variable that clients share across a pause, and names the output and the element', async () => {
    const sharing = ({ double, pause }) => {
      let latest: Float32Array;
      return async (value) => {
        latest = await double(value);
        await pause();
        return { echo: [value], doubled: [0, ...latest] };
      };
    };
    expect(await failureOf({}, sharing)).toMatch(
      /^fails with 2 clients.*\n.*for client \d, element 1 of output 'doubled' is \d, not \d\nIn order: client 0 sends request \d; /,
    );
  });

  test("a cancellation that ends another client's request", async () => {
    const sharing = ({ double }) => {
      let first: AbortSignal;
      return (value, signal) => {
        first ??= signal;
        return double(value, first);
      };
    };
    expect(await failureOf({}, sharing)).toMatch(
      /^fails with 2 clients[\s\S]*AbortError[\s\S]*client 0 cancels.*client 1 gets an error/,
    );
  });

  test('an answer that depends on the chunk size', async () => {
    const bySize =
      ({ double, chunkSize }) =>
      (value) =>
        double(chunkSize < 3 ? 0 : value);
    expect(await failureOf({}, bySize)).toMatch(/^fails with 1 client, chunks of 2,/);
  });
});

test('a tolerance passes small differences only, and is relative above 1', async () => {
  const off = (by) => ({ expected: (value) => [2 * value + by(value)], tolerance: 0.01 });
  const plain = ({ double }) => double;
  const settings = { requests: [0, 500], runs: 3 };
  const verdicts = [];
  for (const by of [(value) => value / 100 + 0.009, () => 0.011, () => Number.NaN, () => Infinity])
    verdicts.push(await failureOf({ ...settings, ...off(by) }, plain));
  expect(verdicts).toEqual([
    'it passed',
    ...['0.011', 'NaN', 'Infinity'].map((right) => expect.stringContaining(`is 0, not ${right}`)),
  ]);
});

test('fuzzGraph has named outputs and a tolerance too', async () => {
  const code = async ({ device, chunks }) => {
    const double = await doubling(({ double }) => double)({ device });
    return { sums: [0, ...(await double(1 + chunks.length / 2 ** 16))] };
  };
  const settings = { length: 4, runs: 10, seed: 1 };
  await expect(fuzzGraph(settings, code)).rejects.toThrow("element 1 of output 'sums' is 2.0");
  expect(await fuzzGraph({ ...settings, tolerance: 0.001 }, code)).toEqual({ runs: 10, seed: 1 });
});

test.each([
  ['uses no device', () => async () => [1], /no work, so nothing was checked/],
  ['gives no handler', () => undefined, /must be a function/],
  [
    'answers nothing',
    ({ double }) =>
      (value) =>
        double(value).then(() => ({ a: [] })),
    /must give the numbers/,
  ],
  ['always rejects', () => () => Promise.reject(new DOMException('', 'AbortError')), /AbortError/],
  ['hangs', () => () => new Promise(() => {}), /not done after 1 s/],
])('it does not pass a server that %s', async (_, handlerOf, cause) => {
  expect(await failureOf({ timeoutSeconds: 1 }, handlerOf)).toMatch(cause);
});

test("a loop of the server's own does not keep a run from ending", async () => {
  const polling = ({ double, pause }) => {
    (async () => {
      for (;;) await pause();
    })();
    return double;
  };
  expect(await failureOf({ runs: 5 }, polling)).toBe('it passed');
});

test.each([{ requests: [] }, { tolerance: -1 }, { maxClients: 1 }, { clients: 2 }])(
  'it refuses %j',
  async (bad) => {
    const refused = fuzzServer({ ...options, ...bad }, () => {});
    await expect(refused).rejects.toThrow(UsageError);
    await expect(refused).rejects.toThrow(Object.keys(bad)[0]);
  },
);
