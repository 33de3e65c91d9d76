import assert from 'node:assert/strict';
import { llamaPrefix } from '../scripts/tools.mjs';
import { type Benchmark, duration, interleave, type Row, secondsOf } from './measure.js';
import { hostfence, outputOf } from './programs.js';

export const audit: Benchmark = async function* ({ rounds }): AsyncIterable<Row> {
  const command = [...hostfence, 'audit', llamaPrefix()];
  const { seconds } = await interleave(rounds(3), {
    seconds: () => secondsOf(() => assert.throws(() => outputOf(command), /failed \(66\)/)),
  });
  yield {
    what: 'An audit of llama.cpp 9222: time over one minute',
    ratios: seconds.map((each) => each / 60),
    target: { atMost: 1 },
    detail: duration(seconds),
  };
};
