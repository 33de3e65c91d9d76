import assert from 'node:assert/strict';
import {
  type Device,
  DeviceError,
  defineOp,
  Graph,
  GraphError,
  openDevice,
  ops,
  Scheduler,
  type Tensor,
} from '../index.js';
import { type Check, using } from './rig.js';

/** Holds `op` to the device, so that no check passes on the CPU. Gives whether it can run there. */
function holdTo(device: Device, scheduler: Scheduler, op: Tensor): boolean {
  try {
    scheduler.plan(new Graph([op.on(device)]));
    return true;
  } catch (error) {
    if (error instanceof GraphError) return false;
    throw error;
  }
}

/** The result of each built-in kernel that the device has, on more rows than a block of threads. */
async function builtInResults(device: Device): Promise<Map<string, number[]>> {
  const scheduler = new Scheduler(device);
  const [width, rows] = [20, 150];
  const x = scheduler.input('x', 'f32', [width, rows]);
  const indices = scheduler.input('indices', 'i32', [rows]);
  await x.write((values) => values.set(values.map((_, i) => Math.sin(i))));
  await indices.write((values) => values.set(values.map((_, i) => (i * 7) % rows)));
  const row = ops.view(x, [width]);
  const halves = scheduler.tensor('halves', 'f16', [width, rows]);
  // Bit patterns of numbers from 0.125 to 1.
  await halves.write((bits) => bits.set(bits.map((_, i) => 0x3000 + ((i * 37) % 0xc00))));
  const bfloats = scheduler.tensor('bfloats', 'bf16', [width, rows]);
  await bfloats.write((bits) => bits.set(bits.map((_, i) => 0x3e00 + ((i * 37) % 0x180))));
  const bytes = scheduler.tensor('bytes', 'u8', [width, rows]);
  await bytes.write((values) => values.set(values.map((_, i) => i * 37)));
  const turned = (operand: Tensor, mode: 'normal' | 'neox'): Tensor<'f32'> =>
    ops.rope(ops.reshape(operand, [width, 1, rows]), indices, ops.view(x, [width / 2]), { mode });
  const byElement = (operand: () => Tensor<'f32'>, suffix = '') => ({
    [`add${suffix}`]: ops.add(operand(), row),
    [`mul${suffix}`]: ops.mul(operand(), row),
    [`rmsNorm${suffix}`]: ops.rmsNorm(operand(), 1e-5),
    [`rope${suffix}`]: turned(operand(), 'normal'),
    [`NeoX rope${suffix}`]: turned(operand(), 'neox'),
    [`gelu${suffix}`]: ops.gelu(operand()),
    [`layerNorm${suffix}`]: ops.layerNorm(operand(), 1e-5),
    [`scale${suffix}`]: ops.scale(operand(), 3),
    [`silu${suffix}`]: ops.silu(operand()),
    [`softMax${suffix}`]: ops.softMax(operand()),
  });
  const results: Record<string, Tensor> = {
    ...byElement(() => x),
    ...byElement(() => ops.contiguous(x), ' in place'),
    copy: ops.contiguous(ops.transpose(x)),
    'copy through f16': ops.copy(
      ops.copy(x, scheduler.tensor('rounded', 'f16', [width, rows])),
      scheduler.tensor('widened', 'f32', [width, rows]),
    ),
    'copy to bf16': ops.copy(x, scheduler.tensor('narrowed', 'bf16', [width, rows])),
    'copy of u8': ops.contiguous(ops.transpose(bytes)),
    argmax: ops.argmax(x),
    'concat of columns': ops.concat(x, ops.slice(x, 0, 3, 8), 0),
    'concat of rows': ops.concat(row, x, 1),
    'getRows of bf16': ops.getRows(bfloats, indices),
    'mulMat of bf16': ops.mulMat(bfloats, x),
    getRows: ops.getRows(x, indices),
    'getRows of f16': ops.getRows(halves, indices),
    mulMat: ops.mulMat(x, x),
    'mulMat of f16': ops.mulMat(halves, x),
    setRows: ops.setRows(scheduler.tensor('table', 'f32', [width, rows]), x, indices),
  };
  const values = new Map<string, number[]>();
  for (const [name, tensor] of Object.entries(results)) {
    if (!holdTo(device, scheduler, tensor)) continue;
    await scheduler.compute(new Graph([tensor]));
    values.set(name, [...(await scheduler.read(tensor))]);
  }
  return values;
}

export const addItemKernel = {
  name: 'add_item',
  source: `
    HOSTFENCE_KERNEL Status add_item(const Args& args, Index item) {
      rowAt(args.out, {}).set(item, rowAt(args.in[0], {})[item] + args.param[0] * item);
      return kOk;
    }`,
};
const addItem = defineOp({
  ...addItemKernel,
  result: (x) => ({ type: 'f32', shape: x.shape }),
  items: (x) => x.shape[0] ?? 1,
});

/** Kernels, graph replay and failing work. */
export const kernelChecks: Record<string, Check> = {
  async "every built-in kernel is within 0.0001 of the host's"(device) {
    const expected = await using(openDevice('virtual', { sanitizer: null }), builtInResults);
    const results = await builtInResults(device);
    for (const [name, values] of results) {
      const close = expected
        .get(name)
        ?.every((value, i) => Math.abs(value - (values[i] as number)) < 1e-4);
      assert.ok(close, `${name} differs`);
    }
    return results.size === 0 ? 'it has no built-in op' : undefined;
  },

  async "a user's op compiles and runs"(device) {
    const scheduler = new Scheduler(device);
    const x = scheduler.input('x', 'f32', [3]);
    await x.write((values) => values.fill(1));
    const result = addItem([x], { params: [10] });
    if (!holdTo(device, scheduler, result)) return 'it compiles no kernels';
    await scheduler.compute(new Graph([result]));
    assert.deepEqual([...(await scheduler.read(result))], [1, 11, 21]);
  },

  async 'a replayed graph never reads a stale slot or a freed arena'(device) {
    const scheduler = new Scheduler(device, { inputs: 'ring', ringDepth: 3, ringCap: 1024 });
    const x = scheduler.input('x', 'f32', [1]);
    const doubled = ops.scale(x, 2);
    if (!holdTo(device, scheduler, doubled)) return 'it lacks scale';
    const graph = new Graph([doubled]);
    const steps = Array.from({ length: 40 }, (_, i) => i);
    const downloads = [];
    for (const step of steps) {
      await x.write((values) => values.fill(step));
      await scheduler.compute(graph);
      downloads.push(scheduler.download(doubled));
      // Stay on one slot for a while, and later make the arena move.
      if (step >= 15 && step < 20) await scheduler.synchronize();
      if (step === 25)
        await scheduler.compute(new Graph([ops.scale(scheduler.tensor('wide', 'f32', [999]), 2)]));
    }
    const values = await Promise.all(downloads.map(async (download) => (await download.read())[0]));
    assert.deepEqual(
      values,
      steps.map((step) => 2 * step),
    );
  },

  async 'an index out of range fails the wait, and every later one'(device) {
    const scheduler = new Scheduler(device);
    const indices = scheduler.input('indices', 'i32', [3]);
    await indices.write((values) => values.set([0, 2 ** 30, 1]));
    // The scheduler refuses a bad index that it can see, so an op has to put these in place.
    const computed = ops.copy(indices, scheduler.tensor('computed', 'i32', [3], { on: 'cpu' }));
    const rows = ops.getRows(scheduler.tensor('table', 'f32', [4, 2]), computed);
    if (!holdTo(device, scheduler, rows)) return 'it lacks get_rows';
    await scheduler.compute(new Graph([rows]));
    // A driver words its own failures.
    const message = device.info.kind === 'custom' ? /./ : 'get_rows: index 1 is out of range';
    const failure = { name: DeviceError.name, message };
    await assert.rejects(scheduler.synchronize(), failure);
    await assert.rejects(scheduler.read(rows), failure);
  },
};
