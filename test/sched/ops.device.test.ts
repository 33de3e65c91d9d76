import { expect, test } from 'vitest';
import { Graph, ops, Scheduler, ShapeError, TypeMismatchError } from '../../src/index.js';
import { checkedDevice } from '../support/devices.js';

function setUp() {
  const scheduler = new Scheduler(checkedDevice());
  const of =
    (type) =>
    (shape, values = []) => {
      const tensor = scheduler.tensor('t', type, shape);
      tensor.write((elements) => elements.set(values));
      return tensor;
    };
  const valuesOf = async (tensor) => {
    const dense = ops.contiguous(tensor);
    await scheduler.compute(new Graph([dense]));
    return [...(await scheduler.read(dense))];
  };
  return {
    f32: of('f32'),
    f16: of('f16'),
    bf16: of('bf16'),
    i32: of('i32'),
    u8: of('u8'),
    valuesOf,
  };
}

const count = (length) => Array.from({ length }, (_, i) => i + 1);

test.each([
  [
    'add repeats rows',
    ({ f32 }) => ops.add(f32([2, 2], count(4)), f32([2], [10, 20])),
    [11, 22, 13, 24],
  ],
  [
    'mul repeats within a row',
    ({ f32 }) => ops.mul(f32([2, 2], count(4)), f32([1, 2], [2, 3])),
    [2, 4, 9, 12],
  ],
  ['scale', ({ f32 }) => ops.scale(f32([2], [1, -3]), 0.5), [0.5, -1.5]],
  ['silu', ({ f32 }) => ops.silu(f32([3], [0, Math.log(3), -200])), [0, 0.75 * Math.log(3), 0]],
  ['gelu', ({ f32 }) => ops.gelu(f32([5], [0, 1, -1, 50, -50])), [0, 0.841192, -0.158808, 50, 0]],
  ['layerNorm', ({ f32 }) => ops.layerNorm(f32([2, 2], [1, 7, 5, 5]), 16), [-0.6, 0.6, 0, 0]],
  ['layerNorm of a large mean', ({ f32 }) => ops.layerNorm(f32([2], [1e6, 1e6 + 2]), 0), [-1, 1]],
  [
    'argmax takes the last of equals, and no NaN',
    ({ f32 }) =>
      ops.argmax(f32([3, 2, 2], [3, 1, 2, 5, 5, 1, NaN, -7, NaN, -Infinity, -Infinity, NaN])),
    [0, 1, 1, 1],
  ],
  [
    'argmax of a strided view',
    ({ f32 }) => ops.argmax(ops.transpose(f32([2, 2], [1, 9, 2, 3]))),
    [1, 0],
  ],
  [
    'concat of columns',
    ({ f32 }) => ops.concat(f32([1, 2], [8, 9]), f32([2, 2], count(4)), 0),
    [8, 1, 2, 9, 3, 4],
  ],
  [
    'concat of rows',
    ({ i32 }) => ops.concat(i32([1, 1, 2], [8, 9]), i32([1, 2, 2], count(4)), 1),
    [8, 1, 2, 9, 3, 4],
  ],
  [
    'concat along a new axis',
    ({ u8 }) => ops.concat(u8([2], [255, 9]), u8([2], count(2)), 3),
    [255, 9, 1, 2],
  ],
  [
    'NeoX rope pairs the halves of what turns',
    ({ f32, i32 }) =>
      ops.rope(f32([6], count(6)), i32([1], [1]), f32([2], [Math.PI / 2, 0]), { mode: 'neox' }),
    [-3, 2, 1, 4, 5, 6],
  ],
  [
    'mulMat of bfloats',
    ({ f32, bf16 }) => ops.mulMat(bf16([9], Array(9).fill(0x4040)), f32([9], count(9))),
    [135],
  ],
  [
    'setRows of bytes',
    ({ u8, i32 }) => ops.setRows(u8([3, 2]), u8([3], count(3)), i32([1], [1])),
    [0, 0, 0, 1, 2, 3],
  ],
  [
    'an empty result',
    ({ f32, i32 }) => ops.argmax(ops.mulMat(f32([2, 3]), ops.getRows(f32([2, 2]), i32([0])))),
    [],
  ],
  ['an empty slice at the end', ({ f32 }) => ops.softMax(ops.slice(f32([2, 2]), 1, 2, 2)), []],
  [
    'concat with an empty result',
    ({ f32 }) => ops.concat(ops.silu(f32([2, 0])), f32([2], count(2)), 1),
    [1, 2],
  ],
  ['mulMat of empty rows', ({ f32 }) => ops.mulMat(f32([0, 2]), f32([0])), [0, 0]],
  [
    'setRows of no rows',
    ({ f32, i32 }) => ops.setRows(f32([2], count(2)), f32([2, 0]), i32([0])),
    [1, 2],
  ],
  ['rmsNorm', ({ f32 }) => ops.rmsNorm(f32([2, 2], [1, 7, 0, 0]), 75), [0.1, 0.7, 0, 0]],
  [
    'softMax',
    ({ f32 }) => ops.softMax(f32([3, 2], [0, Math.log(3), -Infinity, 900, 900, 0])),
    [0.25, 0.75, 0, 0.5, 0.5, 0],
  ],
  [
    'mulMat',
    ({ f32 }) => ops.mulMat(f32([2, 3], count(6)), f32([2, 2], [1, 0, 1, 1])),
    [1, 3, 5, 3, 7, 11],
  ],
  [
    'mulMat past one vector of lanes',
    ({ f32 }) => ops.mulMat(f32([11], count(11)), f32([11], count(11))),
    [506],
  ],
  [
    'mulMat of halves',
    ({ f32, f16 }) => ops.mulMat(f16([9], Array(9).fill(0x4000)), f32([9], count(9))),
    [90],
  ],
  [
    'mulMat of a strided view',
    ({ f32 }) => ops.mulMat(ops.transpose(f32([2, 2], count(4))), f32([2], [1, 1])),
    [4, 6],
  ],
  [
    'mulMat in groups',
    ({ f32 }) => ops.mulMat(f32([1, 1, 2], [1, 10]), f32([1, 1, 4], count(4))),
    [1, 2, 30, 40],
  ],
  [
    'rope',
    ({ f32, i32 }) => ops.rope(f32([4, 1, 2], count(8)), i32([2], [0, 1]), f32([1], [Math.PI / 2])),
    [1, 2, 3, 4, -6, 5, 7, 8],
  ],
  [
    'getRows',
    ({ f32, i32 }) => ops.getRows(f32([2, 3], count(6)), i32([3], [2, 0, 2])),
    [5, 6, 1, 2, 5, 6],
  ],
  [
    'setRows',
    ({ f32, i32 }) => ops.setRows(f32([1, 3], count(3)), f32([1, 2], [8, 9]), i32([2], [2, 0])),
    [9, 2, 8],
  ],
  [
    'copy keeps large integers',
    ({ i32 }) => ops.copy(i32([1], [2 ** 31 - 1]), i32([1])),
    [2 ** 31 - 1],
  ],
  [
    'slice of a slice',
    ({ f32 }) => ops.slice(ops.slice(f32([3, 3], count(9)), 1, 1, 3), 0, 1, 2),
    [5, 8],
  ],
  ['permute', ({ f32 }) => ops.permute(f32([2, 1, 3], count(6)), [2, 0, 1]), [1, 3, 5, 2, 4, 6]],
  [
    'view',
    ({ f32 }) => ops.view(f32([8], count(8)), [2, 2], { offset: 1, strides: [2, 4] }),
    [2, 4, 6, 8],
  ],
  ['reshape', ({ f32 }) => ops.transpose(ops.reshape(f32([4], count(4)), [2, 2])), [1, 3, 2, 4]],
])('%s', async (_, build, expected) => {
  const made = setUp();
  expect(await made.valuesOf(build(made))).toEqual(
    expected.map((value) => expect.closeTo(value, 5)),
  );
});

function halfToNumber(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  const notFinite = fraction === 0 ? Infinity : Number.NaN;
  const finite = exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15);
  return (bits >> 15 ? -1 : 1) * (exponent === 31 ? notFinite : finite);
}

test('every half converts to its exact value', async () => {
  const { f32, f16, valuesOf } = setUp();
  const all = Array.from({ length: 65536 }, (_, bits) => bits);
  expect(await valuesOf(ops.copy(f16([65536], all), f32([65536])))).toEqual(all.map(halfToNumber));
});

test('a float rounds to the nearest half, and a tie to the even one', async () => {
  const { f32, f16, valuesOf } = setUp();
  const cases = [
    [1e9, 0x7c00],
    [-Infinity, 0xfc00],
    [Number.NaN, 0x7e00],
    [65519, 0x7bff],
    [65520, 0x7c00],
  ];
  for (let bits = 0; bits < 0x7bff; bits++) {
    const [low, step] = [halfToNumber(bits), halfToNumber(bits + 1) - halfToNumber(bits)];
    cases.push(
      [low + step / 4, bits],
      [low + step / 2, bits + (bits % 2)],
      [-low - 0.75 * step, 0x8001 + bits],
    );
  }
  const floats = f32(
    [cases.length],
    cases.map(([value]) => value),
  );
  expect(await valuesOf(ops.copy(floats, f16([cases.length])))).toEqual(
    cases.map(([, bits]) => bits),
  );
});

test('every bfloat converts to its exact value, and a float rounds to the nearest even one', async () => {
  const { f32, bf16, valuesOf } = setUp();
  const floatsOf = (bits) => [...new Float32Array(Uint32Array.from(bits).buffer)];
  const all = Array.from({ length: 65536 }, (_, bits) => bits);
  expect(await valuesOf(ops.copy(bf16([65536], all), f32([65536])))).toEqual(
    floatsOf(all.map((bits) => bits << 16)),
  );
  const cases = all.slice(0, 0x7f80).flatMap((bits) => [
    [(bits << 16) + 0x7fff, bits],
    [(bits << 16) + 0x8000, bits + (bits % 2)],
    [(bits << 16) + 0x80008001, 0x8001 + bits],
  ]);
  const floats = f32([cases.length], floatsOf(cases.map(([bits]) => bits)));
  expect(await valuesOf(ops.copy(floats, bf16([cases.length])))).toEqual(
    cases.map(([, bits]) => bits),
  );
});

test.each([
  [ShapeError, ({ f32 }) => ops.concat(f32([2, 3]), f32([3, 3]), 1)],
  [ShapeError, ({ f32 }) => ops.argmax(f32([0, 3]))],
  [ShapeError, ({ f32 }) => ops.add(f32([3]), f32([0]))],
  [ShapeError, ({ f32 }) => ops.slice(f32([3]), 1, 0, 0)],
  [ShapeError, ({ f32 }) => f32([0, 2 ** 30, 2 ** 30])],
  [TypeMismatchError, ({ f32, f16 }) => ops.concat(f32([2]), f16([2]), 0)],
  [TypeMismatchError, ({ f32, u8 }) => ops.mulMat(u8([2]), f32([2]))],
  [TypeMismatchError, ({ i32, u8 }) => ops.copy(u8([2]), i32([2]))],
  [ShapeError, ({ f32 }) => ops.add(f32([3]), f32([2]))],
  [ShapeError, ({ f32 }) => ops.mul(f32([2]), f32([2, 2]))],
  [ShapeError, ({ f32 }) => ops.mulMat(f32([2, 3]), f32([3, 2]))],
  [ShapeError, ({ f32 }) => ops.mulMat(f32([1, 1, 2]), f32([1, 1, 3]))],
  [ShapeError, ({ f32 }) => ops.copy(f32([2, 3]), f32([3, 2]))],
  [ShapeError, ({ f32, i32 }) => ops.getRows(f32([2, 2, 2]), i32([1]))],
  [ShapeError, ({ f32, i32 }) => ops.setRows(f32([2, 4]), f32([2, 2]), i32([3]))],
  [ShapeError, ({ f32, i32 }) => ops.setRows(f32([2, 4]), f32([1, 2]), i32([2]))],
  [ShapeError, ({ f32, i32 }) => ops.rope(f32([4, 1, 2]), i32([1]), f32([2]))],
  [ShapeError, ({ f32, i32 }) => ops.rope(f32([4, 1, 2]), i32([2]), f32([3]))],
  [ShapeError, ({ f32 }) => ops.reshape(f32([6]), [5])],
  [ShapeError, ({ f32 }) => ops.reshape(ops.transpose(f32([2, 3])), [6])],
  [ShapeError, ({ f32 }) => ops.view(f32([6]), [3], { offset: 4 })],
  [ShapeError, ({ f32 }) => ops.slice(f32([6]), 0, 2, 7)],
  [ShapeError, ({ f32 }) => ops.permute(f32([2, 3]), [0, 0])],
  [TypeMismatchError, ({ f32, i32 }) => ops.add(f32([2]), i32([2]))],
  [TypeMismatchError, ({ f32 }) => ops.getRows(f32([2, 2]), f32([1]))],
  [TypeMismatchError, ({ f32, i32 }) => ops.copy(f32([2]), i32([2]))],
  [TypeMismatchError, ({ i32 }) => ops.softMax(i32([2]))],
])('%o from case %#', async (error, build) => {
  const made = setUp();
  expect(() => build(made)).toThrow(error);
  expect(await made.valuesOf(made.f32([1], [1]))).toEqual([1]);
});
