// One set of properties, for the TypeScript ring and the native one.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { FencedRing, OutOfMemoryError, openDevice, Sanitizer } from '../../src/index.js';
import { execute } from '../support/processes.js';
import { checkProperty, timings } from '../support/property.js';
import { compile } from './library.js';

const program = compile('ring.c');
const slotSize = 16;

/** Numbers the slots in the order of their first use. */
const numbered = (slots) => slots.map((slot) => [...new Set(slots)].indexOf(slot));

function playNative({ steps, depth, cap, room, timing }, sanitize = 1) {
  const options = `sanitize=${sanitize}:ring_depth=${depth}:ring_cap=${cap}:timing=${timing}`;
  const words = steps.map((step) =>
    step ? `${step.size}:${step.readers}:${step.fenced}` : 'wait',
  );
  const { status, stdout, stderr } = execute(program, [options, String(room), ...words]);
  expect([status, stderr]).toEqual([0, '']);
  const entries = JSON.parse(stdout);
  const acquires = entries.filter(({ slot }) => slot);
  return {
    ...entries.at(-1),
    slots: numbered(acquires.map(({ slot }) => slot)),
    waited: acquires.map(({ waited }) => waited),
    findings: entries.flatMap(({ finding }) => finding ?? []),
  };
}

async function playTypeScript({ steps, depth, cap, room, timing }) {
  const sanitizer = new Sanitizer({ keepGoing: true });
  const device = openDevice('virtual', { sanitizer, timing });
  const streams = [device.createStream(), device.createStream()];
  const seen = device.allocate('pinned', 2 * steps.length);
  let [made, freed] = [0, 0];
  const ring = new FencedRing({
    ...{ slotSize, depth, cap },
    allocate() {
      if (made === room) throw new OutOfMemoryError('no room');
      made += 1;
      return device.allocate('pinned', slotSize);
    },
    free: () => freed++,
  });
  const [slots, waited] = [[], []];
  for (const [i, step] of [...steps, null].entries()) {
    if (!step) {
      for (const stream of streams) await stream.synchronize();
      continue;
    }
    const { slotWaits } = ring.stats;
    const slot = await ring.acquire();
    slots.push(slot);
    waited.push(ring.stats.slotWaits > slotWaits);
    slot.write((bytes) => bytes.fill(i + 1));
    for (const [s, stream] of streams.entries()) {
      if ((step.readers >> s) & 1) stream.copy(slot, seen, { toOffset: 2 * i + s, size: 1 });
      if ((step.fenced >> s) & 1) ring.releaseAt(stream.record());
    }
  }
  await ring.dispose();
  const bytes = seen.read();
  await device.dispose();
  return {
    ...{ slots: numbered(slots), waited, findings: sanitizer.claimFindings() },
    seen: steps.map((_, i) => [bytes[2 * i], bytes[2 * i + 1]]),
    peakBytes: made * slotSize,
    bytesLeft: (made - freed) * slotSize,
  };
}

const casesWith = (size) => {
  const upload = fc.record({ size, readers: fc.integer({ min: 1, max: 3 }) });
  const step = fc.option(upload.map((made) => ({ ...made, fenced: made.readers })));
  return fc.record({
    steps: fc.array(step, { minLength: 1, maxLength: 24, size: 'max' }),
    depth: fc.integer({ min: 1, max: 4 }),
    cap: fc.constantFrom(0, 16, 40, 1024),
    room: fc.constantFrom(1, 2, 99, 99),
    timing: timings,
  });
};
const cases = casesWith(fc.constant(slotSize));
const sequential = (steps) =>
  steps.map((step, i) => [0, 1].map((s) => (step && (step.readers >> s) & 1 ? i + 1 : 0)));

describe.each([
  ['TypeScript', playTypeScript],
  ['native', playNative],
  ['unchecked native', (given) => playNative(given, 0)],
])('the %s ring', (_, play) => {
  const holds = (check) =>
    checkProperty(
      60,
      fc.asyncProperty(cases, async (given) => check(given, await play(given))),
    );

  test('gives the sequential result with no finding, and frees every slot', () =>
    holds(({ steps }, outcome) => {
      expect(outcome).toMatchObject({ seen: sequential(steps), findings: [], bytesLeft: 0 });
    }));

  test('takes its slots in turn, within its depth, its cap and the room, and stays put after a wait', () =>
    holds(({ steps, depth, cap, room }, { slots, peakBytes }) => {
      const most = Math.min(depth, room, 1 + Math.floor(cap / slotSize));
      let slot = 0;
      const expected = steps.flatMap((step, i) => {
        if (step && steps[i - 1]) slot = (slot + 1) % most;
        return step ? [slot] : [];
      });
      expect(slots).toEqual(expected);
      expect(peakBytes).toBeLessThanOrEqual(most * slotSize);
    }));

  test('waits only for a slot that has been used since the last full wait', () =>
    holds(({ steps }, { slots, waited }) => {
      const used = new Set();
      let acquire = 0;
      for (const step of steps) {
        if (!step) used.clear();
        if (step && waited[acquire]) expect(used).toContain(slots[acquire]);
        if (step) used.add(slots[acquire++]);
      }
    }));
});

test.each([playTypeScript, playNative])(
  'a slot that is fenced on the wrong stream is wrong, and found: %o',
  async (play) => {
    const steps = [1, 2, 3].map(() => ({ size: slotSize, readers: 3, fenced: 2 }));
    const { seen, findings } = await play({ steps, depth: 2, cap: 99, room: 9, timing: 'late' });
    expect(seen.map(([value]) => value)).toEqual([3, 2, 3]);
    expect(findings).toMatchObject([
      { kind: 'write-after-read', earlier: { access: 'read', submit: 1 }, later: { on: 'host' } },
    ]);
  },
);

test('the native ring stays right and within its cap when sizes vary', () =>
  checkProperty(
    100,
    fc.property(casesWith(fc.integer({ min: 1, max: 100 })), (given) => {
      const outcome = playNative(given);
      expect(outcome).toMatchObject({ seen: sequential(given.steps), findings: [], bytesLeft: 0 });
      const largest = Math.max(...given.steps.map((step) => step?.size ?? 0));
      expect(outcome.peakBytes).toBeLessThanOrEqual(given.cap + largest);
    }),
  ));
