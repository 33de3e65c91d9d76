// Stock llama-bench, which times its own decode calls and so leaves start-up out.
import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { seededModel } from '../dist/demo/seeded-model.js';
import { encodeGguf } from '../dist/weights/gguf-writer.js';
import { llamaPrefix } from '../scripts/tools.mjs';
import { against, type Benchmark, duration, interleave, less, over, type Row } from './measure.js';
import { hostfence, outputOf } from './programs.js';

const models = {
  '25M': {
    sizes: { width: 512, layers: 8, heads: 8, keyValueHeads: 8, feedForward: 1376 },
    repeats: { prefill: 3, decode: 4 },
    atMost: { prefill: 1.05, decode: 1.05 },
  },
  tiny: {
    sizes: undefined,
    repeats: { prefill: 20, decode: 100 },
    atMost: { prefill: 1.3, decode: 1.1 },
  },
};
const phases = {
  prefill: { flags: '-p 64 -n 0 -ub 16', graphs: 4 },
  decode: { flags: '-p 0 -n 16', graphs: 16 },
};
type Phase = keyof typeof phases;

function* cases(folder: string): Generator<[keyof typeof models, Phase, string[]]> {
  for (const name of ['25M', 'tiny'] as const) {
    const { sizes, repeats } = models[name];
    const path = `${folder}/${name}.gguf`;
    writeFileSync(path, encodeGguf(seededModel(1, sizes)));
    for (const phase of ['prefill', 'decode'] as const) {
      const flags = `${phases[phase].flags} -r ${repeats[phase]} -t 1 -o json`.split(' ');
      yield [name, phase, [`${llamaPrefix()}/bin/llama-bench`, '-m', path, ...flags]];
    }
  }
}

function secondsAGraph(phase: Phase, command: readonly string[], env = {}): number {
  const [{ samples_ns: samples }] = JSON.parse(outputOf(command, env));
  // On a shared machine the others differ from the fastest by more than the targets allow.
  return Math.min(...samples) / 1e9 / phases[phase].graphs;
}

export const checkedLlama: Benchmark = async function* ({ folder, rounds }): AsyncIterable<Row> {
  const report = `${folder}/report.json`;
  const run = [...hostfence, 'run', '--virtual-igpu', '--inputs', 'ring', '--report', report, '--'];
  for (const [name, phase, command] of cases(folder)) {
    const timed = (SANITIZE: string) => (): number => {
      const seconds = secondsAGraph(phase, [...run, ...command], { SANITIZE });
      const { stats } = JSON.parse(readFileSync(report, 'utf8'));
      assert(stats.ringBytes > 0, 'the ring was not used');
      assert.equal(stats.trapBytes > 0, SANITIZE === '1', 'the trap guard must follow SANITIZE');
      return seconds;
    };
    const { on, off } = await interleave(rounds(15), { on: timed('1'), off: timed('0') });
    const added = duration(less(on, off));
    yield {
      what: `llama.cpp, ${name} model, ${phase}: time checked over unchecked`,
      ratios: over(on, off),
      target: { atMost: models[name].atMost[phase] },
      detail: against(on, off, 'a graph') + (name === 'tiny' ? `; ${added} more a submit` : ''),
    };
  }
};

export const idleLlama: Benchmark = async function* ({ folder, rounds }): AsyncIterable<Row> {
  for (const [name, phase, command] of cases(folder)) {
    // Decoding makes the most calls for its time.
    if (phase !== 'decode') continue;
    const { under, alone } = await interleave(rounds(31), {
      under: () => secondsAGraph(phase, [...hostfence, 'run', '--', ...command], { SANITIZE: '0' }),
      alone: () => secondsAGraph(phase, command),
    });
    yield {
      what: `llama.cpp on the CPU, ${name} model: time under \`SANITIZE=0\` over alone`,
      ratios: over(under, alone),
      target: { atMost: 1.01 },
      detail: against(under, alone, 'a token'),
    };
  }
};
