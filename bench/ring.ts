// The input policies in the TypeScript scheduler, on the virtual device under `threaded` timing.
import assert from 'node:assert/strict';
import { Graph, type InputPolicy, openDevice, ops, Scheduler } from '../dist/index.js';
import { against, type Benchmark, interleave, median, over, type Row } from './measure.js';

const [width, rows, steps] = [256, 64, 100];

/** Stands for tokenizing and building masks. */
function keepBusy(seconds: number): void {
  for (const end = performance.now() + 1000 * seconds; performance.now() < end; );
}

async function secondsAStep(inputs: InputPolicy, preparation: number): Promise<number> {
  const device = openDevice('virtual', { timing: 'threaded', sanitizer: null });
  const scheduler = new Scheduler(device, { inputs });
  const input = scheduler.input('input', 'f32', [width, rows]);
  const weight = scheduler.tensor('weight', 'f32', [width, width]);
  const total = scheduler.tensor('total', 'f32', [width, rows]);
  await weight.write((elements) => elements.fill(1));
  const graph = new Graph([ops.copy(ops.add(total, ops.mulMat(weight, input)), total)]);
  await scheduler.reserve(graph);

  const start = performance.now();
  for (let step = 1; step <= steps; step++) {
    keepBusy(preparation);
    await input.write((elements) => elements.fill(step));
    await scheduler.compute(graph);
  }
  await scheduler.synchronize();
  const seconds = (performance.now() - start) / 1000 / steps;

  const expected = (width * steps * (steps + 1)) / 2;
  const isRight = (await scheduler.read(total)).every((sum) => sum === expected);
  assert(isRight || inputs === 'direct', `${inputs} gave a wrong result`);
  await device.dispose();
  return seconds;
}

export const ring: Benchmark = async function* ({ rounds }): AsyncIterable<Row> {
  const { unprepared } = await interleave(5, { unprepared: () => secondsAStep('direct', 0) });
  const arm = (inputs: InputPolicy) => () => secondsAStep(inputs, median(unprepared));
  const times = await interleave(rounds(21), {
    ring: arm('ring'),
    direct: arm('direct'),
    copy: arm('copy'),
    sync: arm('sync'),
  });
  const targets = [
    ['direct', 0.98],
    ['copy', 1],
    ['sync', 1.7],
  ] as const;
  for (const [inputs, atLeast] of targets) {
    yield {
      what: `Throughput of \`ring\` over \`${inputs}\``,
      ratios: over(times[inputs], times.ring),
      target: { atLeast },
      detail: against(times.ring, times[inputs], 'a step'),
    };
  }
};
