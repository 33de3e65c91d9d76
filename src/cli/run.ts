import { writeFileSync } from 'node:fs';
import { constants } from 'node:os';
import type { Command, Help } from 'commander';
import { exitCodes } from '../exit-codes.js';
import { onFile } from '../files.js';
import { type Outcome, runAttached } from '../run/attach.js';
import { mergeReports, whyNothingWasChecked } from '../run/reports.js';
import { describeOptions, type Options, resolveOptions } from '../sanitize/options.js';
import type { Report } from '../sanitize/report.js';
import { counted } from '../text.js';
import { tell } from './output.js';

interface Flags {
  virtualIgpu?: boolean;
  timing?: string;
  inputs?: string;
  keepGoing?: boolean;
  report?: string;
}

function summarize({ findings, stats }: Report, checking: boolean): string {
  const work = `${counted(stats.submits, 'submit')}, ${counted(stats.waits, 'wait')}`;
  const ring = stats.ringBytes > 0 ? `, a ring of ${stats.ringBytes} bytes` : '';
  if (!checking) return `checking was off; ${work}${ring}`;
  const guards = `trap ${stats.trapBytes}, compare ${stats.compareBytes}, none ${stats.unguardedBytes}`;
  return `${counted(findings.length, 'finding')} in ${work}${ring}; peak bytes by guard: ${guards}`;
}

/** Ends this process as the program ended. */
function passOn({ code, signal }: Outcome): void {
  process.exitCode = signal ? 128 + constants.signals[signal] : (code ?? 0);
  // Node handles some signals itself until a listener has come and gone.
  if (signal && signal !== 'SIGKILL') process.once(signal, () => {}).removeAllListeners(signal);
  if (signal) process.kill(process.pid, signal);
}

function conclude(outcome: Outcome, report: Report, options: Options, checking: boolean): void {
  for (const { program, notAttached } of outcome.reports) {
    if (notAttached) tell(`cannot attach to ${program}: ${notAttached}`);
  }
  if (report.stats.submits > 0) tell(summarize(report, checking));
  const reason = whyNothingWasChecked(outcome.reports, options, checking);
  if (reason) tell(`nothing was checked: ${reason}`);

  if (report.findings.length > 0) process.exitCode = exitCodes.finding;
  else if (outcome.code !== 0) passOn(outcome);
  else if (reason) process.exitCode = exitCodes.nothingChecked;
}

async function run(program: string, args: string[], flags: Flags): Promise<void> {
  const settings = {
    virtual_igpu: flags.virtualIgpu,
    timing: flags.timing,
    inputs: flags.inputs,
    keep_going: flags.keepGoing,
  };
  const options = resolveOptions({ ...settings, report: flags.report });
  const checking = options.sanitize ?? true;
  const save = (report: Report): void => {
    const text = `${JSON.stringify(report, undefined, 2)}\n`;
    if (options.report) onFile('write', options.report, () => writeFileSync(options.report, text));
  };
  // A bad path should fail before the run, and an old report must not pass for this run's.
  save(mergeReports([]));

  const outcome = await runAttached(program, args, { ...settings, sanitize: checking });
  const report = mergeReports(outcome.reports);
  save(report);
  conclude(outcome, report, options, checking);
}

function optionsHelp(help: Help): string {
  const specs = describeOptions();
  const width = Math.max(...specs.map(({ key }) => key.length));
  const items = specs.map(({ key, values, fallback, help: text }) => {
    const description = `${text} (${values}${fallback && `; default ${fallback}`})`;
    return help.formatItem(key, width, description, help);
  });
  return `\nChecks unless SANITIZE=0. Keys of HOSTFENCE_OPTIONS=key=value:key=value:\n${items.join('\n')}`;
}

export function addRunCommand(program: Command): void {
  program
    .command('run')
    .description('check an unmodified, dynamically linked ggml program, such as llama.cpp')
    .usage('[options] -- <program> [args...]')
    .argument('<program>')
    .argument('[args...]')
    .option('--virtual-igpu', 'add a virtual integrated GPU that computes on host buffers')
    .option('--timing <timing>', 'when it runs work: late (default), threaded or random:SEED')
    .option('--inputs <policy>', 'direct (default), copy, sync or ring')
    .option('--keep-going', 'count findings instead of stopping at the first')
    .option('--report <file>', 'write the JSON report, also when the program is stopped')
    .passThroughOptions()
    .addHelpText('after', ({ command }) => optionsHelp(command.createHelp()))
    .action(run);
}
