// Random calls go through both vendors' fronts. The test restates the vendors' rules as plain waits
// for the oracle, and runs the calls one after the other for the bytes.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { runCalls, vendors } from '../runtime/calls.js';
import { start } from '../runtime/rules.js';
import { allRaces } from '../support/oracle.js';
import { checkProperty, timings } from '../support/property.js';

const kinds = ['pinned', 'pinned', 'device', 'device', 'pageable'];
const [blocking, perThread, legacy] = [-1, -2, 0];
const names = {
  [perThread]: 'the default stream of thread 1',
  [legacy]: 'the default stream',
  1: 'stream 1',
  2: 'stream 2',
  3: 'stream 3',
};
const width = 12;

const stream = fc.constantFrom(perThread, legacy, 1, 2, 3);
const streamOrBlocking = fc.oneof({ arbitrary: stream, weight: 3 }, fc.constant(blocking));
const offset = fc.nat(width - 4);
const size = fc.integer({ min: 1, max: 4 });
const value = fc.integer({ min: 2, max: 255 });
const onHost = fc.constantFrom(0, 1, 4);
const event = fc.nat(1);
const step = (op, weight, ...numbers) => ({
  weight,
  arbitrary: fc.tuple(fc.constant(op), ...numbers),
});
const calls = fc.array(
  fc
    .oneof(
      step('copy', 8, streamOrBlocking, fc.nat(4), offset, fc.nat(4), offset, size),
      step('fill', 3, streamOrBlocking, fc.nat(3), offset, size, value),
      step('store', 3, onHost, offset, value),
      step('print', 2, onHost, offset),
      step('record', 3, stream, event),
      step('wait', 3, stream, event),
      step('sync', 2, stream),
      step('syncEvent', 1, event),
      step('poll', 1, event),
      step('syncDevice', 1),
    )
    .filter(([op, , to, , from]) => op !== 'copy' || to !== from),
  { minLength: 4, maxLength: 30, size: 'max' },
);

/** What the calls mean: `trace` is for the oracle, and `printed` what a run in sequence prints. */
function meaningOf(list, vendor) {
  const memory = kinds.map(() => new Uint8Array(width));
  memory[0][0] = 1;
  const [trace, printed, recorded] = [[], [], new Set()];
  let call = 0;
  const add = (entry) => trace.push({ ...entry, call });
  const follow = (on, other) => {
    add({ op: 'record', on: names[other], event: 'implied' });
    add({ op: 'wait', on, event: 'implied' });
  };
  const begin = (on) => {
    const others = on === legacy ? [3, perThread] : on === 3 || on === perThread ? [legacy] : [];
    for (const other of others) follow(names[on], other);
  };
  const access = (on, mode, buffer, at, bytes) => {
    if (kinds[buffer] !== 'pageable')
      add({ op: 'access', on, mode, buffer, range: { offset: at, size: bytes, strides: [] } });
  };

  const meanings = {
    copy(given, to, toOffset, from, fromOffset, bytes) {
      const on = given === blocking ? legacy : given;
      const way = `${kinds[from]} to ${kinds[to]}`;
      const isStaged = given === blocking && way === 'pageable to device' && vendor === 'cuda';
      const alwaysWaits =
        way.endsWith('to pageable') ||
        way === 'pageable to pinned' ||
        (way === 'pinned to pinned' && vendor === 'cuda');
      begin(on);
      if (isStaged) follow('host', on);
      access(names[on], 'read', from, fromOffset, bytes);
      access(names[on], 'write', to, toOffset, bytes);
      if (alwaysWaits || (given === blocking && !isStaged && way !== 'device to device'))
        follow('host', on);
      memory[to].set(memory[from].subarray(fromOffset, fromOffset + bytes), toOffset);
    },
    fill(given, to, at, bytes, byte) {
      const on = given === blocking ? legacy : given;
      begin(on);
      access(names[on], 'write', to, at, bytes);
      if (given === blocking && kinds[to] === 'pinned') follow('host', on);
      memory[to].fill(byte, at, at + bytes);
    },
    store(buffer, at, byte) {
      access('host', 'write', buffer, at, 1);
      memory[buffer][at] = byte;
    },
    print(buffer, at) {
      access('host', 'read', buffer, at, 1);
      printed.push(memory[buffer][at]);
    },
    record(on, number) {
      begin(on);
      recorded.add(number);
      add({ op: 'record', on: names[on], event: number });
    },
    wait(on, number) {
      if (recorded.has(number)) begin(on);
      add({ op: 'wait', on: names[on], event: number });
    },
    sync(on) {
      if (on === legacy) begin(on);
      follow('host', on);
    },
    syncEvent: (number) => add({ op: 'wait', on: 'host', event: number }),
    poll: (number) => meanings.syncEvent(number),
    syncDevice() {
      for (const on of Object.keys(names)) follow('host', on);
    },
  };
  for (const [op, ...numbers] of list) {
    meanings[op](...numbers);
    call += 1;
  }
  return { trace, printed };
}

const showAll = [
  ['syncDevice'],
  ...[0, 1, 2, 3].flatMap((buffer) => [
    ['copy', blocking, 4, 0, buffer, 0, width],
    ...Array.from({ length: width }, (_, at) => ['print', 4, at]),
  ]),
];

test.each(vendors)(
  '%s stops at the oracle’s first race, or else gives the bytes of a run in sequence',
  (vendor) => {
    const outcomes = new Set();
    checkProperty(
      150,
      fc.property(calls, timings, (random, timing) => {
        const list = [...random, ...showAll];
        const { trace, printed } = meaningOf(list, vendor);
        const races = allRaces(trace, width).map((race) => ({
          ...race,
          call: trace[race.later].call,
        }));
        const script = list.map((words, i) => `say ${i}; ${words.join(' ')}`).join(';');
        const { status, stdout, findings } = runCalls(vendor, `${start}; ${script}`, {
          options: `timing=${timing}`,
        });
        outcomes.add(findings[0]?.kind);
        if (races.length === 0) {
          expect({ status, printed: stdout.replace(/^step .*\n/gm, '') }).toEqual({
            status: 0,
            printed: `${printed.join('\n')}\n`,
          });
          return;
        }
        const first = races.filter(({ call }) => call === races[0].call);
        const [{ kind, earlier, later }] = findings;
        expect({ status, last: stdout.trim().split('\n').at(-1) }).toEqual({
          status: 66,
          last: `step ${races[0].call}`,
        });
        expect(first.map((race) => [race.kind, race.on, trace[race.later].on])).toContainEqual([
          kind,
          earlier.on,
          later.on,
        ]);
      }),
    );
    expect(outcomes).toEqual(
      new Set([undefined, 'write-after-read', 'read-after-write', 'write-after-write']),
    );
  },
);
