import { describe, expect, test } from 'vitest';
import {
  CompileError,
  DeviceError,
  defineOp,
  Graph,
  ops,
  Scheduler,
  ShapeError,
  TypeMismatchError,
  UsageError,
} from '../../src/index.js';
import { checkedDevice } from '../support/devices.js';

const half = (x, which) => ops.slice(x, 0, 2 * which, 2 * which + 2);

/** Reads the first half of its input, and writes its negation to the second half of its result. */
const definition = {
  name: 'mirror',
  source: `
    HOSTFENCE_KERNEL float negated(float value) { return -value; }
    HOSTFENCE_KERNEL Status mirror(const Args& args, Index item) {
      if (args.param[0] != 0 && item == 1) return kIndexOutOfRange;
      rowAt(args.out, {}).set(2 + item, negated(rowAt(args.in[0], {})[item]));
      return kOk;
    }`,
  result: () => ({ type: 'f32', shape: [4] }),
  items: () => 2,
  reads: (x) => [half(x, 0)],
  writes: (result) => [half(result, 1)],
};
const mirror = defineOp(definition);

async function setUp() {
  const device = checkedDevice({ keepGoing: true });
  const scheduler = new Scheduler(device, { inputs: 'direct' });
  const x = scheduler.input('x', 'f32', [4]);
  await x.write((values) => values.set([1, 2, 3, 4]));
  return { scheduler, x, claim: () => device.sanitizer.claimFindings() };
}

describe('the checker takes its ranges as declared', () => {
  test.each([
    [
      0,
      [
        {
          kind: 'write-after-read',
          offset: 0,
          size: 8,
          earlier: { op: 'mirror', access: 'read' },
          later: { on: 'host' },
        },
      ],
    ],
    [2, []],
  ])('for a host write at element %i of its input', async (offset, findings) => {
    const { scheduler, x, claim } = await setUp();
    const result = mirror([x]);
    await scheduler.compute(new Graph([result]));
    await x.write((values) => values.set([offset + 1, offset + 2]), { offset, length: 2 });
    expect(claim()).toMatchObject(findings);
    expect([...(await scheduler.read(result))].slice(2)).toEqual([-1, -2]);
  });

  test('for a result that it writes in part', async () => {
    const { scheduler, x, claim } = await setUp();
    const [into, other] = ['into', 'other'].map((name) =>
      scheduler.tensor(name, 'f32', [4], { buffer: 'pinned' }),
    );
    await into.write((values) => values.fill(9));
    const view = await into.map();
    await scheduler.compute(new Graph([mirror([x], { into }), mirror([x], { into: other })]));
    view[0] = 8;
    expect(claim()).toEqual([]);
    expect([...(await scheduler.read(into))]).toEqual([8, 9, -1, -2]);
  });
});

test('a failing item fails the wait', async () => {
  const { scheduler, x } = await setUp();
  await scheduler.compute(new Graph([mirror([x], { params: [1] })]));
  await expect(scheduler.synchronize()).rejects.toThrow(
    new DeviceError('mirror: index 1 is out of range'),
  );
});

test("a compile error names the op's line, and the scheduler goes on", async () => {
  const { scheduler, x } = await setUp();
  const broken = defineOp({ ...definition, source: definition.source.replace('-value', '-valeu') });
  const error = await scheduler.compute(new Graph([broken([x])])).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(CompileError);
  expect(error.message).toMatch(/^compiling op 'mirror' for [\s\S]*mirror[:(]2\b.*valeu/);
  expect([...(await scheduler.read(x))]).toEqual([1, 2, 3, 4]);
});

test('misuse is refused before anything is compiled', async () => {
  const { scheduler, x } = await setUp();
  const target = (type, length) => scheduler.tensor('target', type, [length]);
  expect(() => defineOp({ ...definition, name: 'a b' })).toThrow(/C identifier/);
  expect(() => defineOp({ ...definition, reads: () => [target('f32', 4)] })([x])).toThrow(
    /no view of 'x'/,
  );
  expect(() => mirror(Array(5).fill(x))).toThrow(UsageError);
  expect(() => mirror([x], { params: Array(9).fill(0) })).toThrow(UsageError);
  expect(() => mirror([x], { into: target('f32', 3) })).toThrow(ShapeError);
  expect(() => mirror([x], { into: target('i32', 4) })).toThrow(TypeMismatchError);
});

test('an op takes quantized blocks as bytes, and may have the name of a newer built-in op', async () => {
  const { scheduler } = await setUp();
  // A block is a scale, as a half, and then signed bytes.
  const dequantize = defineOp({
    name: 'gelu',
    source: `
      HOSTFENCE_KERNEL Status gelu(const Args& args, Index item) {
        const Row block = rowAt(args.in[0], {item, 0, 0}), out = rowAt(args.out, {item, 0, 0});
        const float factor = fromHalf(block.byte(0) | block.byte(1) << 8);
        for (Index i = 0; i < out.length; ++i)
          out.set(i, factor * static_cast<signed char>(block.byte(2 + i)));
        return kOk;
      }`,
    result: ({ shape: [bytes, rows] }) => ({ type: 'f32', shape: [bytes - 2, rows] }),
  });
  const blocks = scheduler.tensor('blocks', 'u8', [5, 2]);
  await blocks.write((bytes) => bytes.set([0, 0x40, 1, 2, 255, 0, 0x38, 4, 6, 128]));
  const [all, none] = [blocks, ops.slice(blocks, 1, 0, 0)].map((some) => dequantize([some]));
  await scheduler.compute(new Graph([all, none]));
  expect([...(await scheduler.read(all))]).toEqual([2, 4, -2, 2, 3, -64]);
  expect(await scheduler.read(none)).toHaveLength(0);
});
