import { randomInt } from 'node:crypto';
import { availableParallelism } from 'node:os';
import { inspect } from 'node:util';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { exitCodes } from '../exit-codes.js';
import type { Campaign, CampaignResult } from '../fuzz/campaign.js';
import { chunksOf } from '../fuzz/chunks.js';
import { type InputPolicy, inputPolicies, resolveOptions } from '../sanitize/options.js';
import { counted } from '../text.js';
import { wholeNumber } from './arguments.js';
import { asJson, tell } from './output.js';

const mostRuns = 1_000_000_000;
const mostWorkers = 256;

interface Flags {
  inputs?: InputPolicy;
  seed?: number;
  runs: number;
  workers: number;
  shard?: { index: number; count: number };
  case?: number;
  json?: boolean;
}

function parseShard(text: string): Flags['shard'] {
  const [, index = 0, count = 0] = /^(\d{1,9})\/(\d{1,9})$/.exec(text)?.map(Number) ?? [];
  if (index >= 1 && index <= count) return { index, count };
  throw new InvalidArgumentError('It must be I/N, with I from 1 to N.');
}

function campaignOf(flags: Flags): Campaign {
  // This also meets a bad HOSTFENCE_OPTIONS here, and not in every case.
  const { inputs } = resolveOptions({ inputs: flags.inputs });
  const { seed = randomInt(2 ** 31), workers, shard: { index = 1, count = 1 } = {} } = flags;
  const cases =
    flags.case === undefined
      ? { first: index, step: count, runs: Math.floor((flags.runs - index) / count) + 1 }
      : { first: flags.case, step: 1, runs: 1 };
  return { seed, inputs, workers, ...cases };
}

/** The fuzzer's libraries are loaded only here, so that other commands start without them. */
async function runWithProgress(campaign: Campaign): Promise<CampaignResult> {
  const { runCampaign } = await import('../fuzz/campaign.js');
  const { SingleBar } = await import('cli-progress');
  // The bar draws only on a terminal. Turning line wrap off would outlast a Ctrl-C.
  const format = `seed ${campaign.seed} {bar} {value}/{total} cases, {eta_formatted} left`;
  const bar = new SingleBar({ format, clearOnComplete: true, linewrap: true, barsize: 30 });
  bar.start(campaign.runs, 0);
  try {
    return await runCampaign({ ...campaign, onProgress: (done) => bar.update(done) });
  } finally {
    bar.stop();
  }
}

function toReport({ seed, inputs }: Campaign, { counterexample, ...counts }: CampaignResult) {
  const report = { version: 1, seed, inputs: inputs ?? null, ...counts };
  if (!counterexample) return { ...report, counterexample: null };
  const { number, case: shrunk } = counterexample;
  const literal = inspect(shrunk, { depth: null, breakLength: 96, compact: 2 });
  return {
    ...report,
    counterexample: {
      ...counterexample,
      chunks: chunksOf(shrunk).length,
      replay: `hostfence fuzz --seed ${seed} --case ${number}${inputs ? ` --inputs ${inputs}` : ''}`,
      test: [
        "import { test } from 'node:test'; // or 'vitest'",
        "import { assertCase } from 'hostfence/fuzz';",
        '',
        `test('case ${number} of seed ${seed}, shrunk', () => assertCase(${literal}));`,
      ].join('\n'),
    },
  };
}

function toText(report: ReturnType<typeof toReport>): string {
  const { seed, runs, failures, computes, comparisons, counterexample } = report;
  const work = `${counted(computes, 'compute')}, ${counted(comparisons, 'result')} compared`;
  const summary = `${counted(runs, 'case')}, ${counted(failures, 'failure')} (seed ${seed}; ${work})`;
  if (!counterexample) return summary;
  const { number, chunks, message, replay, test } = counterexample;
  return [
    `Case ${number} fails, and shrinks to ${counted(chunks, 'chunk')}:`,
    message,
    `Replay it with: ${replay}`,
    `Or as a test:\n\n${test}`,
    summary,
  ].join('\n\n');
}

export function addCommand(program: Command): void {
  const caseOption = new Option('--case <n>', 'run only this case of the seed')
    .argParser(wholeNumber(1, mostRuns))
    .conflicts(['runs', 'shard']);
  program
    .command('fuzz')
    .description('run generated graphs on generated backends, and compare with plain evaluation')
    .option('--inputs <policy>', `${inputPolicies.join(', ')} (default: all but direct)`)
    .option(
      '--seed <n>',
      'chooses the cases (default: a new one)',
      wholeNumber(0, Number.MAX_SAFE_INTEGER),
    )
    .option('--runs <n>', 'how many cases, over all shards', wholeNumber(1, mostRuns), 1000)
    .option(
      '--workers <n>',
      'threads',
      wholeNumber(1, mostWorkers),
      Math.min(availableParallelism(), mostWorkers),
    )
    .option('--shard <i/n>', 'run every nth case, from the ith', parseShard)
    .addOption(caseOption)
    .option('--json', 'print the result as JSON')
    .action(async (flags: Flags, command: Command) => {
      if (flags.case !== undefined && flags.seed === undefined)
        command.error('error: --case needs --seed');
      const campaign = campaignOf(flags);
      if (campaign.runs === 0) {
        tell(`nothing was checked: this shard has none of the ${counted(flags.runs, 'case')}`);
        process.exitCode = exitCodes.nothingChecked;
        return;
      }
      const report = toReport(campaign, await runWithProgress(campaign));
      console.log(flags.json ? asJson(report) : toText(report));
      if (report.failures > 0) process.exitCode = exitCodes.finding;
    });
}
