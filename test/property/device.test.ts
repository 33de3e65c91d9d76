import fc from 'fast-check';
import { expect, test } from 'vitest';
import { openDevice, Sanitizer } from '../../src/index.js';
import { checkProperty, timings } from '../support/property.js';

// Cells of one byte, some sharing a page and some not.
const cells = [0, 1, 4096, 4097, 8192];
const cell = fc.constantFrom(...cells);
const stream = fc.nat(2);
const programs = fc.array(
  fc.oneof(
    fc.record({ op: fc.constant('copy'), stream, from: cell, to: cell }),
    fc.record({ op: fc.constant('store'), to: cell }),
    fc.record({ op: fc.constant('record'), stream }),
    fc.record({ op: fc.constant('wait'), stream, age: fc.nat(2) }),
    fc.record({ op: fc.constant('hostWait'), age: fc.nat(2) }),
  ),
  { maxLength: 16, size: 'max' },
);

// Each store writes a value that no cell has had, so that the compare guard can see it.
const valueAt = (step) => 100 + step;

async function run(program, { timing, guard, raw }) {
  const sanitizer = new Sanitizer({ keepGoing: true, guard });
  const device = openDevice('virtual', { sanitizer, timing });
  const streams = [0, 1, 2].map(() => device.createStream());
  const buffer = device.allocate('pinned', 8193);
  const bytes = buffer.map();
  for (const [i, offset] of cells.entries()) bytes[offset] = i;
  const fences = [];
  let raced = false;
  for (const [i, { op, from, to, age, ...step }] of program.entries()) {
    const [on, fence] = [streams[step.stream], fences.at(-1 - age)];
    if (op === 'copy') on.copy(buffer, buffer, { fromOffset: from, toOffset: to, size: 1 });
    if (op === 'store' && raw) bytes[to] = valueAt(i);
    if (op === 'store' && !raw)
      buffer.write((one) => one.fill(valueAt(i)), { offset: to, size: 1 });
    if (op === 'record') fences.push(on.record());
    if (op === 'wait' && fence) on.wait(fence);
    if (op === 'hostWait' && fence) await fence.wait();
    if (sanitizer.claimFindings().length > 0 && raced === false) raced = i;
  }
  for (const each of streams) await each.synchronize();
  const values = cells.map((offset) => bytes[offset]);
  await device.dispose();
  expect(sanitizer.claimFindings()).toEqual([]);
  return { values, raced };
}

function sequentially(program) {
  const memory = new Map(cells.map((offset, i) => [offset, i]));
  for (const [i, { op, from, to }] of program.entries()) {
    if (op === 'copy') memory.set(to, memory.get(from));
    if (op === 'store') memory.set(to, valueAt(i));
  }
  return [...memory.values()];
}

test('every timing gives the same verdict, and a program with no finding its sequential result', async () => {
  const seen = { clean: 0, wrong: 0 };
  await checkProperty(
    200,
    fc.asyncProperty(programs, timings, async (program, timing) => {
      const late = await run(program, { timing: 'late' });
      const other = await run(program, { timing });
      expect(other.raced).toBe(late.raced);
      if (late.raced === false) {
        expect([late.values, other.values]).toEqual([sequentially(program), sequentially(program)]);
        seen.clean += 1;
      } else if (String(late.values) !== String(sequentially(program))) {
        seen.wrong += 1;
      }
    }),
  );
  expect(Math.min(seen.clean, seen.wrong)).toBeGreaterThan(20);
});

test('the trap guard reports a raw store exactly when a declared one would be', async () => {
  await checkProperty(
    200,
    fc.asyncProperty(programs, timings, async (program, timing) => {
      const declared = await run(program, { timing });
      expect((await run(program, { timing, raw: true })).raced).toBe(declared.raced);
    }),
  );
});

test('the compare guard never reports sooner than a declared store would be', async () => {
  let caught = 0;
  await checkProperty(
    150,
    fc.asyncProperty(programs, timings, async (program, timing) => {
      const declared = await run(program, { timing });
      const { raced } = await run(program, { timing, raw: true, guard: 'compare' });
      if (raced === false) return;
      expect(declared.raced).not.toBe(false);
      expect(raced).toBeGreaterThanOrEqual(declared.raced);
      if (program[raced].op === 'store') caught += 1;
    }),
  );
  expect(caught).toBeGreaterThan(3);
});

test('a random timing replays from its seed, even when the program races', async () => {
  await checkProperty(
    100,
    fc.asyncProperty(programs, fc.nat(), async (program, seed) => {
      const options = { timing: `random:${seed}`, raw: true };
      expect(await run(program, options)).toEqual(await run(program, options));
    }),
  );
});
