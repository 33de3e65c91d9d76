// What checking adds to programs on the virtual CUDA runtime.
import assert from 'node:assert/strict';
import { cudaPrefix, pytorchCudaPrefix } from '../scripts/tools.mjs';
import {
  against,
  type Benchmark,
  duration,
  interleave,
  less,
  median,
  over,
  type Row,
} from './measure.js';
import { hostfence, outputOf } from './programs.js';

const run = [...hostfence, 'run', '--virtual-cuda', '--'];

/** A checker that misses the race of the program's twin is not worth timing. */
function requireSight(command: readonly string[]): void {
  assert.throws(() => outputOf([...run, ...command, 'racy']), /failed \(66\).*write-after-read/s);
}

const timed = (command: readonly string[], env: Record<string, string>) => (): number =>
  Number(outputOf([...run, ...command], env));

export const runtimeCalls: Benchmark = async function* ({ folder, rounds }): AsyncIterable<Row> {
  const program = `${folder}/runtime_calls`;
  const flags = [
    '-O2',
    '-cudart',
    'shared',
    '-ccbin',
    'c++',
    `-L${cudaPrefix()}/lib`,
    '-o',
    program,
  ];
  outputOf([`${cudaPrefix()}/bin/nvcc`, ...flags, 'bench/programs/runtime_calls.cu']);
  const kinds = [
    { step: 'launch', what: 'A launch with three pointers', count: 300_000, mostAdded: 0.5e-6 },
    { step: 'upload', what: 'A fenced upload of 2 KiB', count: 30_000, mostAdded: 6e-6 },
  ];
  for (const { step, what, count, mostAdded } of kinds) {
    const command = [program, step, String(count)];
    requireSight(command);
    const { on, off } = await interleave(rounds(15), {
      on: timed(command, { SANITIZE: '1' }),
      off: timed(command, { SANITIZE: '0' }),
    });
    yield {
      what: `${what}: time checked over unchecked`,
      ratios: over(on, off),
      target: { atMost: Number((1 + mostAdded / median(off)).toFixed(2)) },
      detail: `${against(on, off)}; ${duration(less(on, off))} more`,
    };
  }
};

export const pytorchLoop: Benchmark = async function* ({ rounds }): AsyncIterable<Row> {
  const command = [`${pytorchCudaPrefix()}/bin/python`, 'bench/programs/pytorch_loop.py', '100'];
  requireSight(command);
  const { ours, peer, neither } = await interleave(rounds(9), {
    ours: timed(command, { SANITIZE: '1' }),
    peer: timed(command, { SANITIZE: '0', TORCH_CUDA_SANITIZER: '1' }),
    neither: timed(command, { SANITIZE: '0' }),
  });
  const [added, addedByPeer] = [less(ours, neither), less(peer, neither)];
  yield {
    what: "A PyTorch loop: the time that checking adds, over that which PyTorch's sanitizer adds",
    ratios: over(added, addedByPeer),
    target: { atMost: 0.1 },
    detail: `${against(added, addedByPeer)}, to a step of ${duration(neither)}`,
  };
};
