import type { Command } from 'commander';
import { type Comparison, comparePolicies, type PolicyResult } from '../demo/compare-policies.js';
import { ModelFile } from '../demo/model-file.js';
import { sampleText } from '../demo/sample-text.js';
import { openSeededModel } from '../demo/sources.js';
import { exitCodes } from '../exit-codes.js';
import { readText } from '../files.js';
import { formatFinding } from '../sanitize/report.js';
import { counted } from '../text.js';
import { wholeNumber } from './arguments.js';
import { describeDevice, deviceOption, tellChoice } from './devices.js';
import { asJson, table, tell } from './output.js';

interface Flags {
  device: string;
  model?: string;
  text?: string;
  chunk: number;
  json?: boolean;
}

function resultOf({ results }: Comparison, inputs: string): PolicyResult {
  return results.find((result) => result.inputs === inputs) as PolicyResult;
}

function isRight(comparison: Comparison, { perplexity }: PolicyResult): boolean {
  return perplexity === resultOf(comparison, 'sync').perplexity;
}

function toText(comparison: Comparison): string {
  const { device, tokens, chunk, results } = comparison;
  const rows = results.map((result) => [
    result.inputs,
    result.perplexity.toFixed(4),
    isRight(comparison, result) ? 'right' : 'WRONG',
    ...[result.fullWaits, result.slotWaits, result.findings.length].map(String),
  ]);
  const sections = [
    `${counted(tokens, 'token')} in chunks of ${chunk}, on ${describeDevice(device)}`,
    table([['inputs', 'perplexity', 'result', 'full waits', 'slot waits', 'findings'], ...rows]),
  ];
  for (const { inputs, findings } of results) {
    const [first] = findings;
    if (!first) continue;
    const summaries = findings.map(
      ({ kind, later, count }) => `  ${kind} of '${later.label}', ${counted(count, 'time')}`,
    );
    sections.push(`Findings for ${inputs}:\n${summaries.join('\n')}`);
    sections.push(`The first in full:\n${formatFinding(first).trimEnd()}`);
  }
  return sections.join('\n\n');
}

function toJson(comparison: Comparison): string {
  const results = comparison.results.map((result) => ({
    ...result,
    findings: result.findings.length,
  }));
  return asJson({ ...comparison, device: comparison.device.name, results });
}

/** The exit code and the reason, unless `direct` alone is wrong and alone has findings. */
function surprise(comparison: Comparison): [number, string] | undefined {
  const direct = resultOf(comparison, 'direct');
  const others = comparison.results.filter((result) => result !== direct);
  const raced = others.find(({ findings }) => findings.length > 0);
  if (raced) return [exitCodes.finding, `${raced.inputs} has a finding`];
  if (!Number.isFinite(resultOf(comparison, 'sync').perplexity)) {
    return [exitCodes.badInput, 'the model gives no finite perplexity on this text'];
  }
  const wrong = others.find((result) => !isRight(comparison, result));
  if (wrong) return [exitCodes.unexpected, `${wrong.inputs} does not give the result of sync`];
  if (direct.findings.length === 0) return [exitCodes.unexpected, 'direct has no finding'];
  // A real GPU may well win the race.
  if (isRight(comparison, direct) && comparison.device.info.kind === 'virtual') {
    return [exitCodes.unexpected, 'direct raced, but this timing did not change its result'];
  }
  return undefined;
}

async function demo(flags: Flags): Promise<void> {
  const text = flags.text === undefined ? sampleText : await readText(flags.text);
  const file = flags.model === undefined ? openSeededModel() : new ModelFile(flags.model);
  const comparison = await comparePolicies(flags.device, file, text, flags.chunk).finally(() =>
    file.close(),
  );
  tellChoice(comparison.device);
  console.log(flags.json ? toJson(comparison) : toText(comparison));
  const [code, reason] = surprise(comparison) ?? [0];
  if (reason) tell(reason);
  process.exitCode = code;
}

export function addCommand(program: Command): void {
  program
    .command('demo')
    .description('evaluate a text in chunks under each input policy, and show the race')
    .addOption(deviceOption())
    .option('--model <file>', 'an F32 or F16 llama GGUF (default: a small seeded model)')
    .option('--text <file>', 'UTF-8 text, taken as one token a byte (default: a built-in text)')
    .option('--chunk <n>', 'tokens in each chunk', wholeNumber(1, 2 ** 20), 128)
    .option('--json', 'print the results as JSON')
    .action(demo);
}
