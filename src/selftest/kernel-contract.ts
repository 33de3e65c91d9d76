import assert from 'node:assert/strict';
import {
  type Device,
  DeviceError,
  defineOp,
  Graph,
  ops,
  Scheduler,
  type Tensor,
} from '../index.js';
import type { Check } from './contract.js';
import { onDevice } from './rig.js';

/** The results of every built-in kernel, on rows that fill more than one block of threads. */
async function builtInResults(device: Device): Promise<Map<string, Float32Array>> {
  const scheduler = new Scheduler(device);
  const [width, rows] = [20, 150];
  const x = scheduler.input('x', 'f32', [width, rows]);
  const indices = scheduler.input('indices', 'i32', [rows]);
  await x.write((values) => values.set(values.map((_, i) => Math.sin(i))));
  await indices.write((values) => values.set(values.map((_, i) => (i * 7) % rows)));
  const row = ops.view(x, [width]);
  const halves = ops.copy(x, scheduler.tensor('halves', 'f16', [width, rows]));
  const results: Record<string, Tensor<'f32'>> = {
    add: ops.add(x, row),
    copy: ops.contiguous(ops.transpose(x)),
    getRows: ops.getRows(halves, indices),
    mul: ops.mul(x, row),
    mulMat: ops.mulMat(halves, x),
    rmsNorm: ops.rmsNorm(x, 1e-5),
    rope: ops.rope(ops.reshape(x, [width, 1, rows]), indices, ops.view(x, [width / 2])),
    scale: ops.scale(x, 3),
    setRows: ops.setRows(scheduler.tensor('table', 'f32', [width, rows]), x, indices),
    silu: ops.silu(x),
    softMax: ops.softMax(x),
  };
  await scheduler.compute(new Graph(Object.values(results)));
  const values = new Map<string, Float32Array>();
  for (const [name, tensor] of Object.entries(results))
    values.set(name, await scheduler.read(tensor));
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
    const expected = await onDevice('virtual', { sanitizer: null }, builtInResults);
    for (const [name, values] of await builtInResults(device)) {
      const close = expected
        .get(name)
        ?.every((value, i) => Math.abs(value - (values[i] as number)) < 1e-4);
      assert.ok(close, `${name} differs`);
    }
  },

  async "a user's op compiles and runs"(device) {
    const scheduler = new Scheduler(device);
    const x = scheduler.input('x', 'f32', [3]);
    await x.write((values) => values.fill(1));
    const result = addItem([x], { params: [10] });
    await scheduler.compute(new Graph([result]));
    assert.deepEqual([...(await scheduler.read(result))], [1, 11, 21]);
  },

  async 'a replayed graph never reads a stale slot or a freed arena'(device) {
    const scheduler = new Scheduler(device, { inputs: 'ring', ringDepth: 3, ringCap: 1024 });
    const x = scheduler.input('x', 'f32', [1]);
    const doubled = ops.scale(x, 2);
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
        await scheduler.compute(new Graph([ops.silu(scheduler.tensor('wide', 'f32', [999]))]));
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
    await scheduler.compute(
      new Graph([ops.getRows(scheduler.tensor('table', 'f32', [4, 2]), indices)]),
    );
    const failure = { name: DeviceError.name, message: 'get_rows: index 1 is out of range' };
    await assert.rejects(scheduler.synchronize(), failure);
    await assert.rejects(scheduler.synchronize(), failure);
  },
};
