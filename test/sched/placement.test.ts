import { describe, expect, onTestFinished, test } from 'vitest';
import {
  createDevice,
  defineOp,
  Graph,
  GraphError,
  openDevice,
  ops,
  Sanitizer,
  Scheduler,
  UsageError,
} from '../../src/index.js';
import { checkedDevice, peerOf } from '../support/devices.js';

const discrete = { integrated: false, hostCompute: false };

function setUp(deviceOptions, options, moreDevices = () => []) {
  const gpu = checkedDevice(deviceOptions);
  const others = moreDevices(gpu);
  const scheduler = new Scheduler([gpu, ...others], options);
  const plan = (...outputs) => scheduler.plan(new Graph(outputs));
  return {
    gpu,
    other: others[0],
    scheduler,
    plan,
    x: scheduler.input('x', 'f32', [8, 2]),
    weight: (where, name = 'w') => scheduler.tensor(name, 'f32', [8, 8], where),
    /** Each split, as its backend with its ops and their causes. */
    splitsOf: (...outputs) =>
      plan(...outputs).splits.map(
        (split) =>
          `${split.backend}: ${split.ops.map(({ op, cause }) => `${op} ${cause}`).join(', ')}`,
      ),
    copiesOf: (...outputs) =>
      plan(...outputs).splits.flatMap(({ copies }) =>
        copies.map(
          ({ tensor, bytes, from, to, by }) => `${tensor} ${bytes}: ${from} > ${to} by ${by}`,
        ),
      ),
  };
}

const withPeer = (gpu) => [peerOf(gpu, discrete)];
function withStranger({ sanitizer }) {
  const device = openDevice('virtual:1', { sanitizer, ...discrete });
  onTestFinished(() => device.dispose());
  return [device];
}

describe('an op runs', () => {
  test.each([
    [{}, 'Virtual0'],
    [{ buffer: 'managed' }, 'Virtual0'],
    [{ buffer: 'pinned' }, 'Virtual0'],
    [{ buffer: 'host' }, 'CPU'],
    [{ on: 'cpu' }, 'CPU'],
  ])('where its weight is: %j', (where, backend) => {
    const { x, weight, splitsOf } = setUp();
    expect(splitsOf(ops.mulMat(ops.transpose(weight(where)), x))).toEqual([
      `${backend}: mul_mat weight`,
    ]);
  });

  test.each([
    [discrete, {}],
    [{}, { inputs: 'copy' }],
  ])('on the CPU, if the device refuses its pinned weight: %j %j', (deviceOptions, options) => {
    const { x, weight, splitsOf } = setUp(deviceOptions, options);
    expect(splitsOf(ops.mulMat(weight({ buffer: 'pinned' }), x))).toEqual(['CPU: mul_mat weight']);
  });

  test('with its neighbours, for which any device beats the CPU', () => {
    const { x, weight, splitsOf } = setUp();
    const onCpu = (input) => ops.mulMat(weight({ on: 'cpu' }), input);
    const middle = ops.silu(ops.mulMat(weight(), ops.softMax(onCpu(ops.scale(x, 2)))));
    expect(splitsOf(ops.rmsNorm(onCpu(middle), 0))).toEqual([
      'CPU: scale neighbour, mul_mat weight',
      'Virtual0: soft_max neighbour, mul_mat weight, silu neighbour',
      'CPU: mul_mat weight, rms_norm neighbour',
    ]);
  });

  test('on the earlier of two devices, when it is between them', () => {
    const { x, other, weight, splitsOf } = setUp({}, {}, withPeer);
    expect(splitsOf(ops.mulMat(weight(), ops.silu(ops.mulMat(weight({ on: other }), x))))).toEqual([
      'Virtual1: mul_mat weight, silu neighbour',
      'Virtual0: mul_mat weight',
    ]);
  });

  test("not by rope's frequencies", () => {
    const { scheduler, x, weight, splitsOf } = setUp();
    const frequencies = scheduler.tensor('f', 'f32', [4], { on: 'cpu' });
    const positions = scheduler.input('p', 'i32', [1]);
    expect(splitsOf(ops.rope(ops.mulMat(weight(), x), positions, frequencies))).toEqual([
      'Virtual0: mul_mat weight, rope neighbour',
    ]);
  });

  test('on the first device, if it has only inputs', () => {
    const { x, splitsOf } = setUp(discrete, {}, withPeer);
    expect(splitsOf(ops.silu(x))).toEqual(['Virtual0: silu operands']);
  });

  test('where it is supported, and can read the most operands', () => {
    const { x, weight, splitsOf } = setUp({ unsupportedOps: ['add'] }, {}, withPeer);
    expect(splitsOf(ops.add(ops.mulMat(weight(), x), x)).at(-1)).toBe('Virtual1: add operands');
    const pinnedSecond = ops.add(
      ops.slice(weight(), 1, 0, 1),
      ops.slice(weight({ buffer: 'pinned' }), 1, 0, 1),
    );
    expect(splitsOf(pinnedSecond)).toEqual(['CPU: add operands']);
  });

  test('where it is told to, in graphs built from then on', () => {
    const { scheduler, x, weight, splitsOf } = setUp();
    const product = ops.mulMat(weight(), x);
    const before = new Graph([product]);
    expect(splitsOf(product.on('cpu'))).toEqual(['CPU: mul_mat override']);
    expect(scheduler.plan(before).splits).toMatchObject([{ backend: 'Virtual0' }]);
  });

  test.each([
    [2, 'Virtual0: mul_mat offload'],
    [3, 'CPU: mul_mat weight'],
    [Infinity, 'CPU: mul_mat weight'],
  ])('on a device despite a host weight, if it has %d rows', (offloadRows, expected) => {
    const { scheduler, x, weight, splitsOf } = setUp({}, { offloadRows });
    const onHost = weight({ buffer: 'host' });
    expect(splitsOf(ops.mulMat(onHost, x))).toEqual([expected]);
    expect(splitsOf(ops.getRows(onHost, scheduler.input('i', 'i32', [99])))).toEqual([
      'CPU: get_rows weight',
    ]);
  });

  test('on a better backend that shares host memory with the CPU', async () => {
    const stream = { copy() {}, record: async () => {}, wait() {} };
    const blas = createDevice({ name: 'BLAS', createStream: () => stream, ops: { mul_mat() {} } });
    const scheduler = new Scheduler(blas);
    const x = scheduler.input('x', 'f32', [2, 2]);
    const scaled = ops.mul(x, scheduler.tensor('w', 'f32', [2], { on: 'cpu' }));
    expect(scheduler.plan(new Graph([ops.mulMat(scaled, scaled)])).splits).toMatchObject([
      { backend: 'CPU' },
      { backend: 'BLAS', copies: [], ops: [{ cause: 'upgrade' }] },
    ]);
    await blas.dispose();
  });
});

describe('an op that writes into another tensor', () => {
  test('runs where that lives, whatever its operands', () => {
    const { weight, splitsOf } = setUp();
    expect(splitsOf(ops.copy(weight(), weight({ on: 'cpu' })))).toEqual(['CPU: copy target']);
  });

  test('takes that result with it, to a backend that has both ops', () => {
    const { x, weight, splitsOf } = setUp({ unsupportedOps: ['copy'] });
    expect(splitsOf(ops.copy(x, ops.silu(ops.mulMat(weight(), x))))).toEqual([
      'Virtual0: mul_mat weight',
      'CPU: silu operands, copy operands',
    ]);
  });

  test('is refused if it cannot run there', () => {
    const { gpu, x, weight, plan } = setUp();
    expect(() => plan(ops.copy(weight(), weight({}, 'cache')).on('cpu'))).toThrow(
      new GraphError(
        "copy writes into 'cache' (f32[8, 8]), which is in Virtual0, and cannot run there: it is set to run on CPU",
      ),
    );
    expect(() => plan(ops.copy(x, ops.silu(x).on(gpu)).on('cpu'))).toThrow(
      /copy writes into 'silu'.*, which is computed on Virtual0, and cannot run there/,
    );
    const lacking = setUp({ unsupportedOps: ['copy'] });
    expect(() => lacking.plan(ops.copy(lacking.weight(), lacking.weight()))).toThrow(
      /it runs only on CPU/,
    );
  });
});

describe('copies', () => {
  const across = ({ x, gpu, other }) => ops.silu(ops.silu(x).named('h').on(gpu)).on(other);

  test('an integrated device needs none for inputs and CPU results', () => {
    const { x, gpu, copiesOf } = setUp();
    expect(copiesOf(ops.add(ops.silu(x).on('cpu'), x).on(gpu))).toEqual([]);
  });

  test('a discrete one uploads each tensor once, and only the part that it uses', () => {
    const { x, copiesOf } = setUp(discrete);
    const [first, second] = [ops.view(x, [2], { offset: 4 }), ops.view(x, [2], { offset: 1 })];
    expect(copiesOf(ops.add(first, second), ops.silu(first))).toEqual([
      'x 20: Virtual_Host > Virtual0 arena by Virtual0',
    ]);
  });

  test.each([
    [{}, 'Virtual1 inbox'],
    [{ pipelineCopies: 1 }, 'Virtual1 arena'],
  ])("a peer's result is sent by the stream that made it: %j", (options, to) => {
    const parts = setUp({}, options, withPeer);
    expect(parts.copiesOf(across(parts))).toEqual([`h 64: Virtual0 arena > ${to} by Virtual0`]);
  });

  test("any other device's goes through the host", () => {
    const parts = setUp({}, {}, withStranger);
    expect(parts.copiesOf(across(parts))).toEqual([
      'h 64: Virtual0 arena > Virtual_Host exchange by Virtual0',
      'h 64: Virtual_Host exchange > Virtual_Host exchange by CPU',
      'h 64: Virtual_Host exchange > Virtual1 arena by Virtual1',
    ]);
  });

  test('offloaded weights take turns in the same memory', () => {
    const { x, weight, plan } = setUp({}, { offloadRows: 1 });
    let y = x;
    for (let layer = 0; layer < 10; layer++) y = ops.mulMat(weight({ buffer: 'host' }), y);
    const { splits, memory } = plan(y);
    expect(splits.length).toBe(10);
    // One weight, an operand and a result.
    expect(memory).toEqual([{ name: 'Virtual0 arena', bytes: 256 + 2 * 128, slots: 1 }]);
  });
});

test('an op runs in place only over an operand that nothing else needs', () => {
  const { x, plan } = setUp();
  const inPlace = (...outputs) => plan(...outputs).splits[0].ops.at(-1).inPlace;
  const h = ops.silu(x);
  expect(inPlace(h)).toBe(false);
  expect(inPlace(ops.silu(h))).toBe(true);
  expect(inPlace(ops.add(x, h))).toBe(true);
  expect(inPlace(ops.add(h, h))).toBe(true);
  expect(inPlace(ops.silu(ops.reshape(h, [16])))).toBe(true);
  expect(inPlace(h, ops.silu(h))).toBe(false);
  expect(inPlace(ops.silu(ops.transpose(h)))).toBe(false);
  expect(inPlace(ops.add(h, ops.slice(h, 1, 0, 1)))).toBe(false);
  const square = ops.reshape(h, [4, 4]);
  expect(inPlace(ops.mulMat(square, square))).toBe(false);
});

test('a plan prints its splits, copies, fences and bytes, and names stay text', () => {
  const { x, gpu, other, plan } = setUp({}, {}, withPeer);
  const first = ops.silu(ops.scale(x, 2).on('cpu')).named('a\n\x1b[2J').on(gpu);
  expect(String(plan(ops.softMax(ops.scale(first, 3).on(other)).on('cpu')))).toBe(
    `split 1 on CPU
  op:    scale (override)
split 2 on Virtual0
  op:    silu 'a\\x0a\\x1b[2J' (override)
split 3 on Virtual1
  fence: Virtual1 waits for Virtual0 in split 3, for Virtual1 inbox
  copy:  'a\\x0a\\x1b[2J', 64 bytes, from Virtual0 arena to Virtual1 inbox, by Virtual0
  op:    scale (override)
split 4 on CPU
  fence: host waits for Virtual1 in split 4, for Virtual_Host exchange
  copy:  'scale', 64 bytes, from Virtual1 arena to Virtual_Host exchange, by Virtual1
  op:    soft_max (override)
memory: Virtual_Host exchange, 128 bytes a slot, up to 4 slots
memory: Virtual0 arena, 128 bytes
memory: Virtual1 inbox, 128 bytes a slot, up to 4 slots
memory: Virtual1 arena, 128 bytes
memory: CPU arena, 128 bytes`,
  );
});

test.each([
  ['ring', 'split 1 on CPU\n  fence: host waits for Virtual0 in split 2 of an earlier compute,'],
  ['copy', 'split 2 on Virtual0\n  fence: host waits for Virtual0 in split 2,'],
])('under %s, a plan has the one fence on an uploaded CPU result', (inputs, fence) => {
  const { x, gpu, plan } = setUp(discrete, { inputs });
  const text = String(plan(ops.silu(ops.silu(x).on('cpu')).on(gpu)));
  expect([text.includes(fence), text.match(/fence:/g).length]).toEqual([true, 1]);
});

test('misuse is refused with its cause', () => {
  const { gpu, scheduler, x, plan } = setUp({ unsupportedOps: ['silu'] });
  const stranger = checkedDevice();
  const mine = defineOp({ name: 'mine', result: () => ({ type: 'f32', shape: [1] }) });
  for (const [misuse, cause] of [
    [() => new Scheduler([gpu, gpu]), /Virtual0 is given twice/],
    [() => new Scheduler([gpu, stranger]), /must have the same sanitizer/],
    [() => new Scheduler(Array(16).fill(gpu)), /at most 15 devices/],
    [() => new Scheduler([gpu, 'cpu']), /must be a Device/],
    [() => new Scheduler(gpu, { pipelineCopies: 65 }), /1 to 64/],
    [() => new Scheduler(gpu, { offloadRows: 0 }), /offloadRows/],
    [() => scheduler.tensor('t', 'f32', [1], { on: stranger }), /not one of this scheduler's/],
    [
      () => scheduler.tensor('t', 'f32', [1], { on: 'cpu', buffer: 'device' }),
      /of CPU must be one of host/,
    ],
    [() => ops.silu(x).on('gpu'), /a Device or 'cpu'/],
    [() => x.on('cpu'), /a leaf or a view/],
    [() => plan(ops.silu(x).on(gpu)), /Virtual0 does not support silu/],
    [() => plan(ops.silu(x).on(stranger)), /not one of this scheduler's/],
    [() => plan(mine([x])), /no backend supports mine/],
    [() => defineOp({ name: 'add', result() {} }), /built-in op/],
    [() => openDevice('virtual', { peer: gpu, sanitizer: new Sanitizer() }), /from its peer/],
  ]) {
    expect(misuse).toThrow(UsageError);
    expect(misuse).toThrow(cause);
  }
});
