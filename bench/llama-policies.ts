// Stock llama-bench's prefill under each input policy, with a virtual device that runs work at once.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { attention, feedForward, modelOf, twoHeads } from '../dist/demo/architectures.js';
import { encodeGguf } from '../dist/weights/gguf-writer.js';
import { llamaPrefix } from '../scripts/tools.mjs';
import { against, type Benchmark, interleave, over, type Row } from './measure.js';
import { hostfence, outputOf } from './programs.js';

const [width, inner] = [128, 384];

/** The two have the same tensors. Gemma's graph scales its embedding in place, in host memory. */
function modelFile(folder: string, architecture: string): string {
  const layer = { ...attention(width), ffn_norm: [width], ...feedForward(width, inner) };
  const keys = { feed_forward_length: inner, ...twoHeads };
  const path = `${folder}/${architecture}.gguf`;
  writeFileSync(path, encodeGguf(modelOf({ architecture, width, keys, layers: [layer, layer] })));
  return path;
}

export const llamaPolicies: Benchmark = async function* ({ folder, rounds }): AsyncIterable<Row> {
  const report = `${folder}/report.json`;
  for (const [name, architecture] of Object.entries({ Llama: 'llama', Gemma: 'gemma' })) {
    const flags = '-p 1024 -n 0 -ub 64 -r 5 -t 1 -o json'.split(' ');
    const command = [
      `${llamaPrefix()}/bin/llama-bench`,
      '-m',
      modelFile(folder, architecture),
      ...flags,
    ];
    const under = (inputs: string) => (): number => {
      const run = [
        'run',
        '--virtual-igpu',
        '--timing',
        'threaded',
        '--inputs',
        inputs,
        '--report',
        report,
      ];
      const [{ samples_ns: samples }] = JSON.parse(
        outputOf([...hostfence, ...run, '--', ...command], { SANITIZE: '0' }),
      );
      const [{ graphs, graphsInRing }] = JSON.parse(readFileSync(report, 'utf8')).backends;
      assert.equal(graphsInRing, inputs === 'ring' ? graphs : 0);
      return Math.min(...samples) / 1e9;
    };
    const { ring, ...others } = await interleave(rounds(15), {
      ring: under('ring'),
      direct: under('direct'),
      copy: under('copy'),
      sync: under('sync'),
    });
    for (const [policy, times] of Object.entries(others)) {
      yield {
        what: `llama.cpp's prefill, ${name}: throughput of \`ring\` over \`${policy}\``,
        ratios: over(times, ring),
        target: policy === 'direct' ? { atLeast: 0.98 } : undefined,
        detail: against(ring, times, 'for 1,024 tokens'),
      };
    }
  }
};
