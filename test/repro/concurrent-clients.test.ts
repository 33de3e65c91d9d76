// The loop of write, compute and read, used as a request handler. Three clients got 6 6 6.
import { setImmediate } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { Graph, ops, RaceError, Scheduler } from '../../src/index.js';
import { accumulator, checkedDevice } from '../support/devices.js';

function doubler(deviceOptions = { keepGoing: true }) {
  const device = checkedDevice(deviceOptions);
  const scheduler = new Scheduler(device);
  const request = scheduler.input('request', 'f32', [1]);
  const answer = ops.scale(request, 2);
  const graph = new Graph([answer]);
  const finish = async () => {
    await scheduler.compute(graph);
    return (await scheduler.read(answer))[0];
  };
  return { scheduler, request, graph, finish, claim: () => device.sanitizer.claimFindings() };
}

const lostWrite = (earlier, later, call = 'Leaf.write') => ({
  kind: 'write-after-write',
  earlier: { on: 'host', label: 'request', call: 'Leaf.write', stack: startingIn(earlier) },
  later: { on: 'host', label: 'request', call, stack: startingIn(later) },
});
const startingIn = (name) => expect.objectContaining({ 0: expect.stringContaining(`${name} (`) });

test('separate calls give clients the same answer, which is reported with both call sites', async () => {
  const { request, finish, claim } = doubler();
  async function first() {
    await request.write([1]);
    return finish();
  }
  async function second() {
    await request.write([2]);
    return finish();
  }
  expect(await Promise.all([first(), second()])).toEqual([4, 4]);
  expect(claim()).toMatchObject([lostWrite('first', 'second')]);
});

test('steps give each client its own', async () => {
  const { scheduler, request, graph } = doubler();
  const handle = async (value) => (await scheduler.step(graph, [[request, [value]]]))[0][0];
  expect(await Promise.all([1, 2, 3].map(handle))).toEqual([2, 4, 6]);
});

test('unless findings are only counted, the later write fails and the first client is right', async () => {
  const { request, finish, claim } = doubler({});
  const handle = (value) => request.write([value]).then(finish);
  const [first, second] = await Promise.allSettled([1, 2].map(handle));
  expect(first.value).toBe(2);
  expect(second.reason).toBeInstanceOf(RaceError);
  expect(second.reason.message).toMatch(/Fix: use scheduler\.step/);
  expect(claim()).toHaveLength(1);
});

test("a step that comes between another caller's write and compute is reported", async () => {
  const { scheduler, request, graph, finish, claim } = doubler();
  const separate = () => request.write([1]).then(finish);
  const stepping = () => scheduler.step(graph, [[request, [2]]]);
  const [crossed] = await Promise.all([separate(), stepping()]);
  expect(crossed).toBe(4);
  expect(claim()).toMatchObject([lostWrite('separate', 'stepping', 'Scheduler.step')]);
});

test('so is a client that overtakes one whose write is long done', async () => {
  const { scheduler, request, finish, claim } = doubler();
  const other = scheduler.tensor('other', 'f32', [1]);
  let resume: () => void;
  async function slow() {
    await request.write([1]);
    await new Promise((resolve) => {
      resume = resolve;
    });
    return finish();
  }
  async function quick() {
    await setImmediate();
    await Promise.all([other.write([0]), request.write([2])]);
    resume();
  }
  expect(await Promise.all([slow(), quick()])).toEqual([4, undefined]);
  expect(claim()).toMatchObject([lostWrite('slow', 'quick')]);
});

describe('one task may replace a write that it has awaited, with other calls in flight', () => {
  test.each([
    ['directly', (write) => write()],
    ['through helpers', async (write) => await (async () => write())()],
    ['after other work', (write) => write().then(() => setImmediate())],
    ['among others', (write, other) => Promise.all([write(), other.write([0]), other.free()])],
  ])('%s', async (_, awaitFirst) => {
    const { scheduler, request, finish } = doubler();
    const other = scheduler.input('other', 'f32', [1]);
    await awaitFirst(() => request.write([1]), other);
    const inFlight = scheduler.read(scheduler.tensor('state', 'f32', [1]));
    await request.write([2]);
    expect([await finish(), ...(await inFlight)]).toEqual([4, 0]);
  });
});

test('calls that are not awaited take their values from a scratch array at once', async () => {
  const scheduler = new Scheduler(checkedDevice());
  const { input, total, graph } = accumulator(scheduler);
  const scratch = new Float32Array(2);
  const writes = [
    () => input.write((view) => view.set(scratch)),
    () => input.write(scratch),
    () => scheduler.step(graph, [[input, scratch]], { outputs: [] }),
  ];
  for (const write of writes) {
    for (const scale of [1, 10, 100]) {
      scratch.set([scale, 2 * scale]);
      write();
      if (write !== writes[2]) scheduler.compute(graph);
    }
  }
  expect([...(await scheduler.read(total))]).toEqual([333, 666]);
});
