import { mkdirSync, rmSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';
import { Argument, program } from 'commander';
import { wholeNumber } from '../dist/cli/arguments.js';
import { audit } from './audit.js';
import { checkedScheduler } from './checked-scheduler.js';
import { againstFibers, againstPytorch, scaling } from './checker.js';
import { fuzzer } from './fuzzer.js';
import { growth } from './growth.js';
import { checkedLlama, idleLlama } from './llama.js';
import { llamaPolicies } from './llama-policies.js';
import { loader } from './loader.js';
import { type Benchmark, median, quantile, type Row, rounded } from './measure.js';
import { root } from './programs.js';
import { ring } from './ring.js';
import { pytorchLoop, runtimeCalls } from './runtime.js';
import { scheduler } from './scheduler.js';
import { traces } from './traces.js';

const benchmarks: Record<string, Benchmark> = {
  llama: checkedLlama,
  idle: idleLlama,
  policies: llamaPolicies,
  loop: pytorchLoop,
  runtime: runtimeCalls,
  pytorch: againstPytorch,
  fibers: againstFibers,
  scaling,
  growth,
  ring,
  scheduler,
  checked: checkedScheduler,
  audit,
  traces,
  fuzzer,
  loader,
};

function verdictOf({ target, ratios }: Row): string {
  if (!target) return '';
  const [bound, isMet] =
    'atMost' in target
      ? [`≤ ${target.atMost}`, median(ratios) <= target.atMost]
      : [`≥ ${target.atLeast}`, median(ratios) >= target.atLeast];
  return isMet ? bound : `${bound}, **missed**`;
}

function lineOf(row: Row): string {
  const [low, middle, high] = [0.25, 0.5, 0.75].map((share) =>
    rounded(quantile(row.ratios, share)),
  );
  return `| ${row.what} | ${middle} | ${low} to ${high} | ${verdictOf(row)} | ${row.detail} |`;
}

async function run(names: string[], flags: { rounds?: number }): Promise<void> {
  // Each benchmark says for itself what is checked.
  for (const name of ['SANITIZE', 'GGML_SCHED_SANITIZE', 'HOSTFENCE_OPTIONS'])
    delete process.env[name];
  // Node would read them at every start, which is no part of what is measured.
  delete process.env.NODE_EXTRA_CA_CERTS;
  console.log(`${cpus()[0]?.model}, ${availableParallelism()} cores, Node ${process.version}\n`);
  console.log('| What | Median ratio | Quartiles | Target | Medians |\n|---|---|---|---|---|');
  // Not the temporary folder, which may be in RAM.
  const folder = `${root}.bench/scratch`;
  for (const name of names.length > 0 ? names : Object.keys(benchmarks)) {
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder);
    const settings = { folder, rounds: (usual: number) => flags.rounds ?? usual };
    try {
      for await (const row of (benchmarks[name] as Benchmark)(settings)) console.log(lineOf(row));
    } finally {
      rmSync(folder, { recursive: true });
    }
  }
}

await program
  .name('npm run bench --')
  .description('Measures ratios of interleaved runs. docs/performance.md explains each.')
  .addArgument(new Argument('[names...]', 'by default, all').choices(Object.keys(benchmarks)))
  .option('--rounds <n>', "instead of each benchmark's own number", wholeNumber(1, 10_000))
  .action(run)
  .parseAsync();
