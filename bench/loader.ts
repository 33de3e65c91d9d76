// Needs 5 GiB of RAM and of disk.
import assert from 'node:assert/strict';
import { randomFillSync } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { against, type Benchmark, interleave, over, type Row, secondsOf } from './measure.js';
import { hostfence, outputOf } from './programs.js';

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
  const cold = (work: () => void) => (): Promise<number> => {
    outputOf(['dd', `if=${path}`, 'iflag=nocache', 'count=0']);
    return secondsOf(work);
  };
  const read = (blocks: string) =>
    outputOf(['dd', `if=${path}`, 'of=/dev/null', 'iflag=direct,fullblock', blocks]);
  const { load, dd, keeping } = await interleave(rounds(9), {
    load: cold(() => {
      const report = outputOf([...hostfence, 'load', path, '--device', 'virtual', '--json']);
      assert.equal(JSON.parse(report).tensors.length, tensors);
    }),
    dd: cold(() => read('bs=64M')),
    keeping: cold(() => read(`bs=${(tensors + 1) * tensorBytes}`)),
  });
  yield {
    what: 'A cold file of 4.25 GiB: throughput of `load` over `dd iflag=direct bs=64M`',
    ratios: over(dd, load),
    target: { atLeast: 0.9 },
    detail: against(load, dd),
  };
  yield {
    what: 'The same over `dd` with one block that holds the whole file',
    ratios: over(keeping, load),
    detail: against(load, keeping),
  };
};
