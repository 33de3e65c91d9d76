// Needs 5 GiB of RAM and of disk.
import assert from 'node:assert/strict';
import { randomFillSync } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { against, type Benchmark, interleave, over, type Row } from './measure.js';
import { compile, hostfence, outputOf } from './programs.js';

const [tensors, tensorBytes] = [68, 2 ** 26];

function writeModel(path: string): void {
  const entries = Array.from({ length: tensors }, (_, i) => [
    `layer.${i}`,
    {
      dtype: 'F16',
      shape: [tensorBytes / 2],
      data_offsets: [i, i + 1].map((n) => n * tensorBytes),
    },
  ]);
  const header = Buffer.from(JSON.stringify(Object.fromEntries(entries)));
  appendFileSync(
    path,
    Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(header.length)).buffer), header]),
  );
  // Random, so that no layer beneath can compress it.
  const block = Buffer.alloc(tensorBytes);
  for (let i = 0; i < tensors; i++) appendFileSync(path, randomFillSync(block));
}

export const loader: Benchmark = async function* ({ folder, rounds }): AsyncIterable<Row> {
  const path = `${folder}/model.safetensors`;
  writeModel(path);
  outputOf(['sync', path]);
  const flags = ['--device', 'virtual', '--json'];
  const cold = (command: readonly string[]) => {
    outputOf(['dd', `if=${path}`, 'iflag=nocache', 'count=0']);
    const start = performance.now();
    const output = outputOf(command);
    return { output, seconds: (performance.now() - start) / 1000 };
  };
  const reader = compile('direct_read.c', folder, []);
  const { load, plain } = await interleave(rounds(15), {
    load: () => {
      const { output, seconds } = cold([...hostfence, 'load', path, ...flags]);
      const report = JSON.parse(output);
      assert.equal(report.tensors.length, tensors);
      return { whole: seconds, loading: report.seconds as number };
    },
    plain: () => cold([reader, path]).seconds,
  });
  const [whole, loading] = [load.map(({ whole }) => whole), load.map(({ loading }) => loading)];
  yield {
    what: 'A cold file of 4.25 GiB: throughput of `load` over a plain C program',
    ratios: over(plain, whole),
    target: { atLeast: 0.95 },
    detail: against(whole, plain),
  };
  yield {
    what: "The same for `loadModel` alone, without Node's start-up and exit",
    ratios: over(plain, loading),
    detail: against(loading, plain),
  };
};
