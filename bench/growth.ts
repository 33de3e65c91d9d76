// Ten times the input should take about ten times the time, on the inputs that make that hardest.
import { writeFileSync } from 'node:fs';
import { TraceChecker } from '../dist/sanitize/trace/check.js';
import { traceAt } from '../dist/sanitize/trace/lines.js';
import { type CostlyKind, costlyTrace } from './costly-traces.js';
import { against, type Benchmark, interleave, over, type Row, secondsOf } from './measure.js';
import { compile, outputOf, root } from './programs.js';

/** The smaller of each kind's two sizes. */
const traceSizes: Record<CostlyKind, number> = {
  tiles: 2000,
  squares: 10_000,
  columns: 10_000,
  prefix: 6000,
  'strided prefix': 3000,
  'chain of reads': 8000,
  'chain of writes': 8000,
  'many streams': 8000,
  label: 10_000,
};

export const growth: Benchmark = async function* ({ folder, rounds }): AsyncIterable<Row> {
  async function tenfold(
    what: string,
    size: number,
    secondsAt: (size: number) => number | Promise<number>,
  ): Promise<Row> {
    const { small, large } = await interleave(rounds(5), {
      small: () => secondsAt(size),
      large: () => secondsAt(10 * size),
    });
    return {
      what: `${what}: time at ${(10 * size).toLocaleString('en')} over ${size.toLocaleString('en')}`,
      ratios: over(large, small),
      target: { atMost: 15 },
      detail: against(large, small),
    };
  }

  for (const [kind, size] of Object.entries(traceSizes)) {
    for (const n of [size, 10 * size]) {
      const lines = costlyTrace(kind as CostlyKind, n).map((event) => JSON.stringify(event));
      writeFileSync(`${folder}/${n}.jsonl`, lines.join('\n'));
    }
    yield await tenfold(`A trace of ${kind}`, size, (n) =>
      secondsOf(() => new TraceChecker('').check(traceAt(`${folder}/${n}.jsonl`))),
    );
  }

  const library = [`${root}build/Release/libhostfence.so`, `-Wl,-rpath,${root}build/Release`];
  const uploads = compile('uploads.c', folder, ['-Inative/include', ...library]);
  for (const layout of ['slices', 'buffers', 'prefix']) {
    yield await tenfold(`Pending uploads under \`compare\`, ${layout}`, 2000, (n) =>
      Number(outputOf([uploads, String(n), layout], { SANITIZE: '1' })),
    );
  }

  const manyInputs = [process.execPath, `${root}.bench/many-inputs.js`];
  for (const guard of ['trap', 'compare']) {
    const env = { SANITIZE: '1', HOSTFENCE_OPTIONS: `guard=${guard}` };
    yield await tenfold(`Inputs of one scheduler under \`${guard}\``, 800, (n) =>
      Number(outputOf([...manyInputs, String(n)], env)),
    );
  }
};
