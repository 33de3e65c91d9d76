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
  type Samples,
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

async function repeated<T>(times: number, work: () => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  while (results.length < times) results.push(await work());
  return results;
}

interface Planning {
  plan: number;
  /** With building the graph. */
  whole: number;
}

/** The mean takes in the garbage collections that a median leaves out. */
const meanOf = (samples: Samples): number =>
  samples.reduce((sum, each) => sum + each) / samples.length;

function summaryOf(samples: readonly Planning[]): Planning {
  return {
    plan: median(samples.map(({ plan }) => plan)),
    whole: meanOf(samples.map(({ whole }) => whole)),
  };
}

export const scheduler: Benchmark = async function* ({ folder, rounds }): AsyncIterable<Row> {
  const prefix = llamaPrefix();
  const flags = [`-I${prefix}/include`, ...linkedWith(prefix, 'ggml', 'ggml-cpu', 'ggml-base')];
  const program = [compile('ggml_plan.c', folder, flags), String(layers), String(repeats)];
  const runGgml = () =>
    JSON.parse(
      outputOf([...hostfence, 'run', '--virtual-igpu', '--', ...program], { SANITIZE: '0' }),
    );

  const device = openDevice('virtual', { sanitizer: null });
  const ours = new Scheduler(device);
  const build = await transformerOn(ours);
  const planned = build();
  const { splits } = ours.plan(planned);
  const { device: ggmlDevice, nodes, ops } = runGgml();
  assert.equal(ggmlDevice, device.name);
  assert.equal(splits.flatMap((split) => split.ops).length, ops, 'the two graphs differ');

  const planOnce = async (): Promise<Planning> => {
    const start = performance.now();
    const graph = build();
    const plan = await secondsOf(() => ours.reserve(graph));
    return { plan, whole: (performance.now() - start) / 1000 };
  };
  const submitOnce = async (graph: Graph): Promise<number> => {
    const seconds = await secondsOf(() => ours.compute(graph));
    await ours.synchronize();
    return seconds;
  };
  const submitNew = async (): Promise<number> => {
    const seconds = await secondsOf(() => ours.compute(build()));
    await ours.synchronize();
    return seconds;
  };
  const results = await interleave(rounds(15), {
    ggml: () => summaryOf(runGgml().samples),
    own: async () => summaryOf(await repeated(repeats, planOnce)),
    again: async () => median(await repeated(repeats, () => submitOnce(planned))),
    first: async () => meanOf(await repeated(repeats / 2, submitNew)),
  });
  const columnsOf = (summaries: readonly Planning[]) => ({
    plan: summaries.map(({ plan }) => plan),
    whole: summaries.map(({ whole }) => whole),
  });
  const [ggml, own] = [columnsOf(results.ggml), columnsOf(results.own)];
  const calls = await nativeCallsOf(() => ours.compute(planned));
  await device.dispose();

  const row = (what: string, time: Samples, baseline: Samples, atMost?: number): Row => ({
    what,
    ratios: over(time, baseline),
    target: atMost === undefined ? undefined : { atMost },
    detail: against(time, baseline),
  });
  const count = nodes.toLocaleString('en');
  yield row(`Planning ${count} nodes: the scheduler's time over ggml's`, own.plan, ggml.plan, 2);
  yield row('The same with building the graph, as means', own.whole, ggml.whole);
  yield row('The same with its first submit too', results.first, ggml.whole, 5);
  yield row('Resubmitting it: time over planning it', results.again, own.plan, 0.05);
  yield {
    what: 'Resubmitting it: native calls over splits',
    ratios: [calls / splits.length],
    target: { atMost: 1 },
    detail: `${calls} against ${splits.length}`,
  };
};
