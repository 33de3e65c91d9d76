import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { against, type Benchmark, interleave, over, type Row, secondsOf } from './measure.js';
import { hostfence, outputOf, root } from './programs.js';
import { type Event, liveRanges, type Range, tokenOf300Kernels } from './workloads.js';

const events = 1_000_000;

function lineOf(event: Event): string {
  const on = event.on === 0 ? 'host' : `s${event.on}`;
  if (event.op !== 'access') return JSON.stringify({ op: event.op, on, event: `e${event.event}` });
  const [reads, writes] = [event.reads, event.writes].map((ranges) =>
    ranges.length === 0
      ? undefined
      : ranges.map(([buffer, offset, size]: Range) => ({ buffer: `b${buffer}`, offset, size })),
  );
  return JSON.stringify({ op: 'access', on, reads, writes, label: 'mul_mat' });
}

export const traces: Benchmark = async function* ({ folder, rounds }): AsyncIterable<Row> {
  const workloads = { '4-slot ring': liveRanges(4), '300 kernels': tokenOf300Kernels() };
  for (const [name, { bufferSizes, period }] of Object.entries(workloads)) {
    const file = `${folder}/trace.jsonl`;
    const allocs = bufferSizes.map((size, i) => `{"op":"alloc","buffer":"b${i}","size":${size}}\n`);
    const periods = Math.ceil(events / period.length);
    writeFileSync(file, allocs.join('') + `${period.map(lineOf).join('\n')}\n`.repeat(periods));
    const submits = period.filter(({ op, on }) => op === 'access' && on !== 0).length * periods;

    const { check, parse } = await interleave(rounds(5), {
      check: () =>
        secondsOf(() => {
          const { stats } = JSON.parse(outputOf([...hostfence, 'check', '--json', file]));
          assert.equal(stats.submits, submits);
        }),
      parse: () =>
        secondsOf(() => outputOf([process.execPath, `${root}.bench/parse-lines.js`, file])),
    });
    yield {
      what: `A million events, ${name}: time of \`check\` over \`JSON.parse\``,
      ratios: over(check, parse),
      target: { atMost: 3 },
      detail: against(check, parse),
    };
  }
};
