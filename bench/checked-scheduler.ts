// The TypeScript scheduler on the demo's tiny model, one token at a time, which makes the most calls.
import assert from 'node:assert/strict';
import { readLlamaConfig } from '../dist/demo/llama-config.js';
import { loadLlamaWeights } from '../dist/demo/llama-weights.js';
import { Prefill } from '../dist/demo/prefill.js';
import { openSeededModel } from '../dist/demo/sources.js';
import { openDevice, Sanitizer, Scheduler } from '../dist/index.js';
import { against, type Benchmark, interleave, over, type Row, secondsOf } from './measure.js';

const context = 256;

async function secondsAChunk(chunk: number, sanitizer: Sanitizer | null): Promise<number> {
  const file = openSeededModel();
  const device = openDevice('virtual', { sanitizer });
  const scheduler = new Scheduler(device);
  const config = readLlamaConfig(file);
  const weights = await loadLlamaWeights(scheduler, file, config);
  const prefill = new Prefill(scheduler, config, weights, context, chunk);
  const prompt = Int32Array.from({ length: context }, (_, i) => i);
  const evaluate = async (): Promise<void> => {
    for (const download of await prefill.submit(prompt)) await download.read();
  };
  await evaluate();
  const seconds = await secondsOf(evaluate);
  assert(!sanitizer || sanitizer.report().stats.trapBytes > 0, 'the trap guard was not in force');
  await device.dispose();
  file.close();
  return (seconds * chunk) / context;
}

export const checkedScheduler: Benchmark = async function* ({ rounds }): AsyncIterable<Row> {
  for (const chunk of [1, 16]) {
    const { on, off } = await interleave(rounds(15), {
      on: () => secondsAChunk(chunk, new Sanitizer()),
      off: () => secondsAChunk(chunk, null),
    });
    yield {
      what: `The scheduler, tiny model, chunks of ${chunk}: time checked over unchecked`,
      ratios: over(on, off),
      target: { atMost: 1.5 },
      detail: against(on, off, 'a chunk'),
    };
  }
};
