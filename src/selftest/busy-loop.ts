import {
  type Device,
  defineOp,
  Graph,
  type InputPolicy,
  type Leaf,
  ops,
  Scheduler,
  type Tensor,
} from '../index.js';

export const spinKernel = {
  name: 'spin',
  source: `
    HOSTFENCE_KERNEL Status spin(const Args& args, Index) {
      float value = rowAt(args.in[0], {})[0];
      const Index turns = static_cast<Index>(args.param[0]);
      for (Index turn = 0; turn < turns; ++turn) value = value * 0.5F + 1.0F;
      rowAt(args.out, {}).set(0, value);
      return kOk;
    }`,
};
const spin = defineOp({ ...spinKernel, result: () => ({ type: 'f32', shape: [1] }) });

/** The virtual device needs a C++ compiler for `spin`, and none for a product of about as many turns. */
function busyWithoutCompiler(scheduler: Scheduler, turns: number): Tensor {
  const length = 256;
  const matrix = scheduler.tensor('busy', 'f32', [length, Math.ceil(Math.sqrt(turns / length))]);
  return ops.mulMat(matrix, matrix);
}

/** A prompt loop whose every step holds the stream busy, and only then reads its input. */
export class BusyLoop {
  readonly #scheduler: Scheduler;
  readonly #input: Leaf<'f32'>;
  readonly #total: Leaf<'f32'>;
  readonly #graph: Graph;

  constructor(device: Device, inputs: InputPolicy, turns: number) {
    this.#scheduler = new Scheduler(device, { inputs, ringDepth: 2, ringCap: 2 ** 20 });
    this.#input = this.#scheduler.input('input', 'f32', [1024]);
    this.#total = this.#scheduler.tensor('total', 'f32', [1024]);
    const busy =
      device.info.kind === 'virtual'
        ? busyWithoutCompiler(this.#scheduler, turns)
        : spin([this.#total], { params: [turns] });
    this.#graph = new Graph([ops.copy(ops.add(this.#total, this.#input).after(busy), this.#total)]);
  }

  /** Adds up the numbers from 1 to `steps`, after `hostMs` of host work before each. */
  async run(steps: number, hostMs = 0): Promise<{ sums: Float32Array; stepMs: number }> {
    await this.#total.write(() => {});
    const start = performance.now();
    for (let step = 1; step <= steps; step++) {
      for (const until = performance.now() + hostMs; performance.now() < until; );
      await this.#input.write((values) => values.fill(step));
      await this.#scheduler.compute(this.#graph);
    }
    const sums = await this.#scheduler.read(this.#total);
    return { sums, stepMs: (performance.now() - start) / steps };
  }
}

/** Finds a number of turns that keeps the device busy for at least `leastMs`. */
export async function calibrate(
  device: Device,
  leastMs: number,
): Promise<{ turns: number; busyMs: number }> {
  for (let turns = 2 ** 14; ; turns *= 2) {
    const loop = new BusyLoop(device, 'sync', turns);
    await loop.run(2); // The first steps compile and capture, so they are not timed.
    // The least of a few, because one slow run would end the search too early.
    let busyMs = Infinity;
    for (let i = 0; i < 3; i++) busyMs = Math.min(busyMs, (await loop.run(1)).stepMs);
    if (busyMs >= leastMs || turns >= 2 ** 30) return { turns, busyMs };
  }
}
