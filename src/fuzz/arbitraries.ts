import fc from 'fast-check';
import { builtInOps } from '../device/kernels/source.js';
import type { InputPolicy, Timing } from '../index.js';
import { inputPolicies } from '../sanitize/options.js';
import { requireChoice, requireCount, requireOptions } from '../validate.js';
import {
  type DeviceRecipe,
  type FuzzCase,
  type Habit,
  type OpRecipe,
  opKinds,
  type WeightRecipe,
} from './case.js';
import { type Chunk, cut } from './chunks.js';

// Each shrinks towards the value that is listed first. A value that is listed twice is twice as
// likely; those that let the host run ahead are, because that is where races are.

const record = <T>(model: { [Key in keyof T]: fc.Arbitrary<T[Key]> }): fc.Arbitrary<T> =>
  fc.record<T>(model, { noNullPrototype: true }) as fc.Arbitrary<T>;
const some = <T>(each: fc.Arbitrary<T>, most: number): fc.Arbitrary<T[]> =>
  fc.array(each, { minLength: 1, maxLength: most, size: 'max' });
const usually = <const T>(plain: T, weight: number, ...others: T[]): fc.Arbitrary<T> =>
  fc.constantFrom(...Array<T>(weight).fill(plain), ...others);

/** @internal Picks by weight, and shrinks towards the first. */
export const weighted = <T>(...choices: [number, fc.Arbitrary<T>][]): fc.Arbitrary<T> =>
  fc.oneof(
    { withCrossShrink: true },
    ...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })),
  );

/** Timings of the virtual device. Half are `late`. */
export function timings(): fc.Arbitrary<Timing> {
  const seeded = fc.nat(9999).map(
    (seed): Timing => `random:${seed}`,
    (timing) => Number(String(timing).replace('random:', '')),
  );
  return weighted(
    [3, fc.constant<Timing>('late')],
    [2, seeded],
    [1, fc.constant<Timing>('threaded')],
  );
}

/**
 * Ways to cut `length` items into chunks: as one to three sequences, each in equal chunks with a
 * ragged last one. They shrink towards fewer chunks.
 */
export function chunkings(length: number): fc.Arbitrary<Chunk[]> {
  requireCount('length', length, 1);
  const count = fc.integer({ min: 1, max: Math.min(length, 64) });
  const breaks = fc.array(fc.nat(length), { maxLength: 2 });
  return fc.tuple(breaks, count).map(([starts, chunks]) => {
    const ends = [...starts.toSorted((a, b) => a - b), length];
    const sequences = ends.map((end, i) => end - (ends[i - 1] ?? 0));
    return cut(sequences, Math.ceil(length / chunks));
  });
}

/** One to three devices for a scheduler. */
export function backendSets(): fc.Arbitrary<DeviceRecipe[]> {
  const lacks = weighted(
    [2, fc.subarray<string>([])],
    [1, fc.subarray([...builtInOps], { maxLength: 4 })],
  );
  const kind = usually(
    'integrated',
    5,
    'discrete',
    'discrete',
    'discrete',
    'promises',
    'host-only',
  );
  return some(record<DeviceRecipe>({ kind, peer: usually(true, 2, false), lacks }), 3);
}

/** Graphs of up to ten steps, with views, aliased operands and writes into other tensors. */
export function graphs(): fc.Arbitrary<OpRecipe[]> {
  const back = usually(0, 3, 1, 1, 2, 3, 4);
  const op = record<OpRecipe>({
    kind: fc.constantFrom(...opKinds, 'embed', 'project'),
    a: back,
    b: fc.nat(4),
    weight: fc.nat(3),
    on: usually<number | null>(null, 12, 0, 1, 2, 3),
    output: usually(false, 5, true),
  });
  return some(op, 10);
}

const weight = record<WeightRecipe>({
  on: fc.nat(3),
  buffer: usually('device', 4, 'pinned', 'pinned', 'host', 'managed'),
  type: usually('f32', 4, 'f16', 'bf16'),
});

const habit = record<Habit>({
  graph: fc.nat(2),
  planning: usually('reuse', 6, 'rebuild', 'reserve'),
  features: usually('whole', 5, 'part', 'part', 'unchanged', 'unchanged', 'raw'),
  gain: usually('unchanged', 3, 'write'),
  weight: usually('unchanged', 9, 'write', 'write', 'read', 'replace', 'replace'),
  squeezed: usually(false, 4, true),
  reading: usually('at the end', 8, 'behind', 'behind', 'now', 'never', 'synchronize'),
  calls: usually('separate', 10, 'step', 'step', 'step', 'aborted step', 'second step'),
});

/** Whole cases, for `assertCase`. By default under the three safe policies, and mostly `ring`. */
export function fuzzCases(constraints: { inputs?: InputPolicy } = {}): fc.Arbitrary<FuzzCase> {
  const { inputs } = requireOptions(constraints, ['inputs'], 'the constraints');
  return record<FuzzCase>({
    devices: backendSets(),
    timing: timings(),
    inputs:
      inputs === undefined
        ? usually('ring', 8, 'sync', 'copy')
        : fc.constant(requireChoice('inputs', inputs, inputPolicies)),
    ringDepth: usually<number | null>(null, 3, 1, 2, 3, 4),
    ringCap: usually(2 ** 20, 5, 0, 16, 200, 1000),
    pipelineCopies: usually(1, 2, 2, 4),
    offloadRows: usually(32, 2, 1, 3),
    width: fc.constantFrom(2, 8, 24),
    weights: some(weight, 4),
    graphs: some(graphs(), 3),
    prompts: some(fc.integer({ min: 1, max: 9 }), 3),
    chunkSize: fc.integer({ min: 1, max: 4 }),
    packed: fc.boolean(),
    habits: some(habit, 5),
    awaited: usually(true, 2, false),
    ending: usually('read', 5, 'dispose scheduler', 'dispose devices', 'dispose devices'),
  });
}
