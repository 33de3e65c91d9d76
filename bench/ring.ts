// The input policies in the TypeScript scheduler, on the virtual device under `threaded` timing.
import assert from 'node:assert/strict';
import { Graph, type InputPolicy, openDevice, ops, Scheduler } from '../dist/index.js';
import {
  against,
  type Benchmark,
  interleave,
  median,
  over,
  type Row,
  type Samples,
} from './measure.js';

const [width, steps] = [256, 100];

/** Stands for tokenizing and building masks. */
function keepBusy(seconds: number): void {
  for (const end = performance.now() + 1000 * seconds; performance.now() < end; );
}

async function secondsAStep(
  inputs: InputPolicy,
  rows: number,
  preparation: number,
): Promise<number> {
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

/** Each arm's preparation takes as long as the device does on its own. */
async function armsFor(rows: number): Promise<(inputs: InputPolicy) => () => Promise<number>> {
  const { alone } = await interleave(5, { alone: () => secondsAStep('direct', rows, 0) });
  return (inputs) => () => secondsAStep(inputs, rows, median(alone));
}

function rowOf(what: string, ours: Samples, baseline: Samples, target?: Row['target']): Row {
  const detail = against(ours, baseline, 'a step');
  return {
    what: `Throughput of \`ring\` over ${what}`,
    ratios: over(baseline, ours),
    target,
    detail,
  };
}

export const ring: Benchmark = async function* ({ rounds }): AsyncIterable<Row> {
  const arm = await armsFor(320);
  const { ours, direct, copy, sync } = await interleave(rounds(41), {
    ours: arm('ring'),
    direct: arm('direct'),
    copy: arm('copy'),
    sync: arm('sync'),
  });
  yield rowOf('`direct`', ours, direct, { atLeast: 0.98 });
  yield rowOf('`copy`', ours, copy, { atLeast: 1 });
  yield rowOf('`sync`', ours, sync, { atLeast: 1.7 });

  const shortArm = await armsFor(64);
  const short = await interleave(rounds(41), {
    ours: shortArm('ring'),
    direct: shortArm('direct'),
  });
  yield rowOf('`direct`, with short steps', short.ours, short.direct);
};
