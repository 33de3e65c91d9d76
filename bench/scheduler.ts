import assert from 'node:assert/strict';
import { addon } from '../dist/addon.js';
import type { LlamaConfig } from '../dist/demo/llama-config.js';
import { llamaLogits } from '../dist/demo/llama-graph.js';
import { Graph, openDevice, Scheduler } from '../dist/index.js';
import { llamaPrefix } from '../scripts/tools.mjs';
import {
  against,
  type Benchmark,
  interleave,
  median,
  over,
  type Row,
  secondsOf,
} from './measure.js';
import { compile, hostfence, linkedWith, outputOf } from './programs.js';

// As in programs/ggml_plan.c. Planning costs the same at any size, and these compute quickly.
const [layers, width, headSize, context] = [56, 16, 8, 16];
const repeats = 100;

/** Gives a function that builds the graph anew, down to its tensors. */
async function transformerOn(scheduler: Scheduler): Promise<() => Graph> {
  const tensor = (...shape: number[]) => scheduler.tensor('weight', 'f32', shape);
  const linear = () => ({ weight: tensor(width, width) });
  const weights = {
    embeddings: tensor(width, width),
    ropeFrequencies: tensor(headSize / 2),
    layers: Array.from({ length: layers }, () => ({
      ...{ attentionNorm: tensor(width), query: linear(), key: linear(), value: linear() },
      ...{ attentionOutput: linear(), feedForwardNorm: tensor(width) },
      ...{ gate: linear(), up: linear(), down: linear() },
    })),
    outputNorm: tensor(width),
    output: linear(),
  };
  const cache = () => ({ keys: tensor(width, context), values: tensor(width, context) });
  const caches = weights.layers.map(cache);
  const chunk = {
    tokens: scheduler.input('tokens', 'i32', [1]),
    positions: scheduler.input('positions', 'i32', [1]),
    mask: scheduler.input('mask', 'f32', [context, 1]),
  };
  for (const input of Object.values(chunk)) await input.write(() => {});
  const config = { keySize: headSize, valueSize: headSize, normEpsilon: 1e-5, attentionScale: 0.5 };
  return () => new Graph([llamaLogits(config as LlamaConfig, weights, caches, chunk)]);
}

async function nativeCallsOf(work: () => Promise<void>): Promise<number> {
  const functions = addon() as unknown as Record<string, (...args: unknown[]) => unknown>;
  const originals = { ...functions };
  let calls = 0;
  for (const [name, original] of Object.entries(originals)) {
    functions[name] = (...args) => {
      calls += 1;
      return original(...args);
    };
  }
  await work();
  Object.assign(functions, originals);
  return calls;
}

async function medianOf(timed: () => Promise<number>): Promise<number> {
  const samples: number[] = [];
  while (samples.length < repeats) samples.push(await timed());
  return median(samples);
}

export const scheduler: Benchmark = async function* ({ folder, rounds }): AsyncIterable<Row> {
  const prefix = llamaPrefix();
  const flags = [`-I${prefix}/include`, ...linkedWith(prefix, 'ggml', 'ggml-cpu', 'ggml-base')];
  const program = [compile('ggml_plan.c', folder, flags), String(layers), String(repeats)];
  const runGgml = () =>
    JSON.parse(outputOf([...hostfence, 'run', '--virtual-igpu', '--', ...program], { SANITIZE: '0' }));

  const device = openDevice('virtual', { sanitizer: null });
  const ours = new Scheduler(device);
  const build = await transformerOn(ours);
  const planned = build();
  const { splits } = ours.plan(planned);
  const { device: ggmlDevice, nodes, ops } = runGgml();
  assert.equal(ggmlDevice, device.name);
  assert.equal(splits.flatMap((split) => split.ops).length, ops, 'the two graphs differ');

  const times = await interleave(rounds(11), {
    ggml: () => median(runGgml().seconds),
    plan: () =>
      medianOf(() => {
        const graph = build();
        return secondsOf(() => ours.reserve(graph));
      }),
    resubmit: () =>
      medianOf(async () => {
        const seconds = await secondsOf(() => ours.compute(planned));
        await ours.synchronize();
        return seconds;
      }),
  });
  const calls = await nativeCallsOf(() => ours.compute(planned));
  await device.dispose();

  yield {
    what: `Planning ${nodes.toLocaleString('en')} nodes: the scheduler's time over ggml's`,
    ratios: over(times.plan, times.ggml),
    target: { atMost: 2 },
    detail: against(times.plan, times.ggml),
  };
  yield {
    what: 'Resubmitting that graph: time over planning it',
    ratios: over(times.resubmit, times.plan),
    target: { atMost: 0.05 },
    detail: against(times.resubmit, times.plan),
  };
  yield {
    what: 'Resubmitting it: native calls over splits',
    ratios: [calls / splits.length],
    target: { atMost: 1 },
    detail: `${calls} against ${splits.length}`,
  };
};
