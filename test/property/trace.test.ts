import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FileError, openDevice, RaceError, Sanitizer } from '../../src/index.js';
import { scratchFolder } from '../support/processes.js';
import { checkProperty } from '../support/property.js';
import { checkTrace, jsonLines, overwrite } from '../support/traces.js';

const file = scratchFolder();
let traces = 0;

const index = fc.nat(2);
const range = fc.record({
  buffer: index,
  offset: fc.nat(8),
  size: fc.nat(4),
  strides: fc.array(fc.record({ stride: fc.nat(12), count: fc.nat(3) }), { maxLength: 3 }),
  approximate: fc.boolean(),
  label: fc.constantFrom('', 'x', '"\n\\é'),
});
const step = (op, fields) => fc.record({ op: fc.constant(op), ...fields });
const steps = fc.array(
  fc.oneof(
    {
      weight: 3,
      arbitrary: step('access', {
        on: fc.nat(3),
        reads: fc.array(range, { maxLength: 2 }),
        writes: fc.array(range, { maxLength: 2 }),
      }),
    },
    step('copy', { from: index, to: index }),
    step('store', { to: index }),
    step('storeInArray', {}),
    step('record', { on: index }),
    step('wait', { on: fc.nat(3), age: index }),
    step('renew', { buffer: index, frees: fc.boolean() }),
  ),
  { maxLength: 30, size: 'max' },
);

async function play(program, options) {
  const sanitizer = new Sanitizer(options);
  const device = openDevice('virtual', { sanitizer });
  const stream = device.createStream();
  const cells = device.allocate('pinned', 3);
  const bytes = cells.map();
  const array = new Uint8Array(100);
  const buffers = [array, 100, 100].map((memory) => sanitizer.buffer('same name', memory));
  const actors = [...['gpu', 'gpu', 'Host'].map((name) => sanitizer.stream(name)), sanitizer.host];
  const events = [];
  const placed = (ranges) => ranges.map((part) => ({ ...part, buffer: buffers[part.buffer] }));
  const actions = {
    access: ({ on, reads, writes }) =>
      actors[on].access({ reads: placed(reads), writes: placed(writes), op: 'op' }),
    copy: ({ from, to }) => stream.copy(cells, cells, { fromOffset: from, toOffset: to, size: 1 }),
    store: ({ to }) => bytes.fill(1, to, to + 1),
    storeInArray: () => array.fill(array[0] + 1, 0, 20),
    record: ({ on }) => events.push(actors[on].record()),
    wait: ({ on, age }) => events.at(-1 - age) && actors[on].wait(events.at(-1 - age)),
    renew({ buffer, frees }) {
      if (frees) buffers[buffer].free();
      else if (buffer > 0) buffers[buffer] = sanitizer.buffer('new', 100);
    },
  };
  for (const action of program) {
    try {
      actions[action.op](action);
    } catch (error) {
      if (!(error instanceof RaceError)) throw error;
    }
  }
  sanitizer.claimFindings();
  await device.dispose();
  return sanitizer.report();
}

test('checking a recorded trace gives the live findings, in every field', async () => {
  const seen = new Set();
  await checkProperty(
    150,
    fc.asyncProperty(steps, fc.boolean(), async (program, keepGoing) => {
      const trace = file(`${traces++}.jsonl`);
      const { findings, stats } = await play(program, { keepGoing, trace });
      const checked = await checkTrace(readFileSync(trace, 'utf8'), { name: trace });
      expect(checked.findings).toEqual(findings);
      expect(checked.stats).toMatchObject({ submits: stats.submits, waits: stats.waits });
      for (const { kind, raw, guard } of findings) seen.add(raw ? guard : kind);
    }),
  );
  expect(seen.size).toBe(7);
});

test('two sanitizers that are given one file each write their own', () => {
  const [first, second] = [0, 1].map(() => new Sanitizer({ trace: file('shared.jsonl') }));
  first.buffer('first', 1);
  second.buffer('second', 1);
  const texts = ['shared.jsonl', `shared.${process.pid}.jsonl`].map((name) =>
    readFileSync(file(name), 'utf8'),
  );
  expect(texts.map((text) => text.match(/first|second/g))).toEqual([['first'], ['second']]);
});

test('any value in any field is checked, or refused with its line', async () => {
  const keys =
    'op on buffer size offset stride count strides reads writes stack after order guard raw event'.split(
      ' ',
    );
  const change = fc.record({
    line: index,
    inRange: fc.boolean(),
    key: fc.constantFrom(...keys),
    value: fc.oneof(fc.jsonValue(), fc.maxSafeInteger()),
  });
  await checkProperty(
    500,
    fc.asyncProperty(fc.array(change, { minLength: 1, maxLength: 3 }), async (changes) => {
      const events = overwrite();
      const ranges = events.map(({ reads, writes }) => (reads ?? writes)?.[0]);
      for (const { line, inRange, key, value } of changes)
        ((inRange && ranges[line]) || events[line])[key] = value;
      const outcome = await checkTrace(jsonLines(events)).catch((error) => error);
      if (outcome instanceof FileError) expect(outcome.message).toMatch(/^t:[123]: ./);
      else expect(outcome).toMatchObject({ events: 3 });
    }),
  );
});
