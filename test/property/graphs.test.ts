import fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  DeviceError,
  Graph,
  GraphError,
  OutOfMemoryError,
  openDevice,
  ops,
  Scheduler,
  UsageError,
} from '../../src/index.js';
import { checkProperty } from '../support/property.js';

const small = fc.integer({ min: 1, max: 4 });
const shape = fc.array(small, { minLength: 1, maxLength: 4 });
const junk = fc.constantFrom(
  undefined,
  null,
  -1,
  0.5,
  Number.NaN,
  2 ** 53,
  'x',
  [],
  {},
  [0],
  [2 ** 40],
);
const pick = fc.nat(50).map((index) => ({ tensorAt: index }));
const argumentsOf = {
  add: [pick, pick],
  mul: [pick, pick],
  mulMat: [pick, pick],
  copy: [pick, pick],
  getRows: [pick, pick],
  setRows: [pick, pick, pick],
  rope: [pick, pick, pick, fc.record({ mode: fc.constantFrom('normal', 'neox') })],
  concat: [pick, pick, fc.nat(3)],
  layerNorm: [pick, small],
  gelu: [pick],
  argmax: [pick],
  scale: [pick, small],
  rmsNorm: [pick, small],
  silu: [pick],
  softMax: [pick],
  contiguous: [pick],
  transpose: [pick],
  reshape: [pick, shape],
  permute: [pick, fc.shuffledSubarray([0, 1, 2, 3], { minLength: 4 })],
  slice: [pick, fc.nat(3), fc.nat(2), small],
  view: [
    pick,
    shape,
    fc.record({ offset: fc.nat(4), strides: fc.array(fc.nat(5), { maxLength: 2 }) }),
  ],
};
const orJunk = (arbitrary) => fc.oneof({ weight: 12, arbitrary }, junk);
const call = fc.oneof(
  ...Object.entries(argumentsOf).map(([op, args]) =>
    fc.tuple(fc.constant(op), fc.tuple(...args.map(orJunk))),
  ),
);
const leaf = fc.tuple(
  fc.constantFrom('f32', 'f32', 'f16', 'bf16', 'i32', 'u8'),
  fc.oneof(shape, fc.constant([2]), fc.constant([2, 2]), fc.constantFrom([0], [2, 0])),
);

/** Builds all that the calls allow, and returns the last tensor's bytes. */
async function evaluate(leaves, calls, keepAll) {
  const device = openDevice('virtual');
  const scheduler = new Scheduler(device);
  const tensors = leaves.map(([type, extents]) => scheduler.tensor('leaf', type, extents));
  for (const tensor of tensors) await tensor.write((all) => all.set(all.map((_, i) => i)));
  for (const [op, args] of calls) {
    try {
      const resolved = args.map((arg) =>
        arg?.tensorAt >= 0 ? tensors[arg.tensorAt % tensors.length] : arg,
      );
      tensors.push(ops[op](...resolved));
    } catch (error) {
      expect(error).toBeInstanceOf(UsageError);
    }
  }
  const last = ops.contiguous(tensors.at(-1).named('last'));
  try {
    await scheduler.compute(new Graph(keepAll ? [last, ...new Graph([last]).tensors] : [last]));
    return Buffer.from((await scheduler.read(last)).buffer).toString('hex');
  } catch (error) {
    if (error instanceof GraphError) expect(error.message).toMatch(/ has \d+ at position \d+, /);
    else expect(error).toBeInstanceOf(DeviceError);
    // That message has the arena's size, which is what reuse is there to change.
    return error instanceof OutOfMemoryError ? error.name : error.message;
  } finally {
    await device.dispose();
  }
}

test('any call of an op works or throws a named error, and reusing memory changes no result', async () => {
  expect(Object.keys(argumentsOf).sort()).toEqual(Object.keys(ops).sort());
  const cases = [
    fc.array(leaf, { minLength: 1, maxLength: 5 }),
    fc.array(call, { maxLength: 60, size: 'max' }),
  ];
  await checkProperty(
    300,
    fc.asyncProperty(...cases, async (leaves, calls) => {
      // With every tensor an output, the allocator can reuse nothing.
      expect(await evaluate(leaves, calls, false)).toBe(await evaluate(leaves, calls, true));
    }),
  );
});
