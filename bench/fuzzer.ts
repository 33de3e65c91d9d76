import { against, type Benchmark, interleave, over, type Row, secondsOf } from './measure.js';
import { hostfence, outputOf } from './programs.js';

export const fuzzer: Benchmark = async function* ({ rounds }): AsyncIterable<Row> {
  const timed = (workers: number) => () =>
    secondsOf(() =>
      outputOf([
        ...hostfence,
        'fuzz',
        '--seed',
        '1',
        '--runs',
        '2000',
        '--workers',
        String(workers),
      ]),
    );
  const { one, two } = await interleave(rounds(3), { one: timed(1), two: timed(2) });
  yield {
    what: "The fuzzer's throughput on 2 workers over 1",
    ratios: over(one, two),
    detail: against(two, one, 'for 2,000 cases'),
  };
};
