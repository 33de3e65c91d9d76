// The scheduler's kernels against those of llama.cpp's own ggml, on the same numbers.
import { expect, test } from 'vitest';
import { Graph, ops, Scheduler } from '../../src/index.js';
import { checkedDevice } from '../support/devices.js';
import { execute } from '../support/processes.js';
import { noise } from '../support/weights.js';
import { compileAgainstEngine } from './engine.js';

const program = compileAgainstEngine('kernels', 'kernels');
const shape = [256, 3, 20];
const [width, heads, tokens] = shape;

const integers = new Int32Array(Uint8Array.from(noise(4 * width * heads * tokens)).buffer);
const smooth = Float32Array.from(integers, (value) => (12 * value) / 2 ** 31);
const withTies = smooth.map(Math.round);
const anyBits = new Float32Array(integers.buffer);
// ggml rounds the second operand of a product to the first one's type, which changes none of these.
const exactInBf16 = smooth.map((value) => Math.round(8 * value) / 128);

async function compare(op, values, build) {
  const scheduler = new Scheduler(checkedDevice());
  const leaf = (type, extents, contents = []) => {
    const made = scheduler.tensor('leaf', type, extents);
    made.write((elements) => elements.set(contents));
    return made;
  };
  const x = leaf('f32', shape);
  // As bytes, because a NaN that passes through a JavaScript number may lose its payload.
  await x.write(({ buffer }) => new Uint8Array(buffer).set(new Uint8Array(values.buffer)));
  const result = build(x, leaf);
  await scheduler.compute(new Graph([result]));
  const ours = await scheduler.read(result);

  const options = { input: values, encoding: 'buffer' };
  const { status, stdout } = execute(program, [op, ...shape.map(String)], {}, options);
  expect([status, stdout.length]).toEqual([0, ours.byteLength]);
  const theirs = new ours.constructor(Uint8Array.from(stdout).buffer);
  return theirs.reduce(
    (worst, value, i) => Math.max(worst, Math.abs(ours[i] - value) / Math.max(1, Math.abs(value))),
    0,
  );
}

function turned(mode) {
  const pairs = width / 4;
  const positions = Array.from({ length: tokens }, (_, token) => 7 * token);
  const frequencies = Array.from({ length: pairs }, (_, pair) => 10_000 ** (-pair / pairs));
  return (x, leaf) =>
    ops.rope(x, leaf('i32', [tokens], positions), leaf('f32', [pairs], frequencies), { mode });
}

const toBf16 = (x, leaf) => ops.copy(x, leaf('bf16', shape));

test.each([
  // ggml looks gelu up in a table of halves.
  ['gelu', 1e-3, smooth, (x) => ops.gelu(x)],
  ['layerNorm', 1e-5, smooth, (x) => ops.layerNorm(x, 1e-5)],
  // ggml gets each angle from the one before, and so rounds differently.
  ['rope', 1e-3, smooth, turned('normal')],
  ['ropeNeox', 1e-3, smooth, turned('neox')],
  ['argmax', 0, withTies, (x) => ops.argmax(x)],
  ['toBf16', 0, anyBits, toBf16],
  ['mulMatBf16', 1e-5, exactInBf16, (x, leaf) => ops.mulMat(toBf16(x, leaf), x)],
  ...[0, 1, 2, 3].map((axis) => [
    `concat${axis}`,
    0,
    smooth,
    (x) => ops.concat(x, ops.scale(x, 2), axis),
  ]),
])("%s is within %d of ggml's", async (op, tolerance, values, build) => {
  expect(await compare(op, values, build)).toBeLessThanOrEqual(tolerance);
});

test('the comparison tells the two kinds of rope apart', async () => {
  expect(await compare('ropeNeox', smooth, turned('normal'))).toBeGreaterThan(1);
});
