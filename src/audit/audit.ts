// Runs every case on one build of llama.cpp.
import { existsSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { type Architecture, architectureNames, architectures } from '../demo/architectures.js';
import { longText } from '../demo/sample-text.js';
import { entryOf } from '../maps.js';
import { sumOf } from '../numbers.js';
import { programFileOf } from '../platform/index.js';
import { mergeReports, type RunReport } from '../run/reports.js';
import type { Report } from '../sanitize/report.js';
import { encodeGguf } from '../weights/gguf-writer.js';
import { type Case, casesOf, type Mode, modelFileOf, modes, textFile } from './cases.js';
import { type Race, type RacyCase, racesIn } from './races.js';
import { runTrial, type Trial, type Workshop } from './trial.js';

/** The cases of one mode that were not checked, for one reason. */
export interface Omission {
  mode: string;
  models: string[];
  reason: string;
}

export interface AuditReport extends RunReport {
  races: Race[];
  /** How many cases were checked. */
  cases: number;
  /** What the build lacks. */
  skipped: Omission[];
  /** What should have worked and did not, and so leaves the audit incomplete. */
  failed: Omission[];
}

export interface AuditSettings extends Workshop {
  /** The suppressions' rules, with no hits yet. */
  rules?: Report['suppressions'];
  /** Each race is run once more, for a trace in `files`. */
  wantsTraces: boolean;
  onMode(mode: Mode): void;
}

/** llama.cpp says one of these things of a model or a flag that it does not have. */
const signOfLack =
  /unknown model architecture|invalid (argument|value)|unknown (argument|value)|not (implemented|supported)|unsupported|failed to restore|SPLIT_AXIS_UNKNOWN/i;

/** Every worker has ended before a failure is passed on, so that none outlives the audit's folder. */
async function inParallel<T, R>(items: readonly T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  const waiting = [...items.entries()];
  const worker = async (): Promise<void> => {
    try {
      for (let next = waiting.shift(); next; next = waiting.shift())
        results[next[0]] = await work(next[1]);
    } finally {
      waiting.length = 0;
    }
  };
  // Each run listens for signals, and Node warns of more than ten listeners.
  const workers = Array.from({ length: Math.min(availableParallelism(), 8) }, worker);
  await Promise.allSettled(workers);
  await Promise.all(workers);
  return results;
}

type Verdict = { direct: Trial; racy?: RacyCase } | { reason: string; isLack: boolean };

async function examine(workshop: Workshop, given: Case): Promise<Verdict> {
  const direct = await runTrial(workshop, given, 'direct');
  const refusal = direct.reports.find(({ notAttached }) => notAttached)?.notAttached;
  if (refusal) return { reason: `cannot attach: ${refusal}`, isLack: false };
  const isRacy = direct.reports.some(({ findings }) => findings.length > 0);
  if (!isRacy) {
    const isUsed = direct.reports.some(({ backends = [] }) =>
      backends.some(({ graphs }) => graphs > 0),
    );
    const reason = direct.failure ?? (isUsed ? undefined : 'it gave the virtual device no graph');
    // A build that does not know the virtual device has not been attached to, and lacks nothing.
    return reason
      ? { reason, isLack: signOfLack.test(reason) && !/-dev\b/.test(reason) }
      : { direct };
  }
  const sync = await runTrial(workshop, given, 'sync');
  return { direct, racy: { direct, sync, ring: await runTrial(workshop, given, 'ring') } };
}

class Omissions {
  readonly #byReason = new Map<string, Omission>();

  add(mode: string, model: Architecture, reason: string): void {
    const { models } = entryOf<string, Omission>(this.#byReason, `${mode}\n${reason}`, () => ({
      mode,
      models: [],
      reason,
    }));
    if (!models.includes(model)) models.push(model);
  }

  list(): Omission[] {
    return [...this.#byReason.values()];
  }
}

export async function audit(settings: AuditSettings): Promise<AuditReport> {
  const { programs, files } = settings;
  writeFileSync(join(files, textFile), longText);
  for (const name of architectureNames)
    writeFileSync(join(files, modelFileOf(name)), encodeGguf(architectures[name](1)));

  const [skipped, failed] = [new Omissions(), new Omissions()];
  const checked: { direct: Trial; racy?: RacyCase }[] = [];
  let models = architectureNames;
  for (const mode of modes) {
    if (!existsSync(join(programs, programFileOf(mode.program)))) {
      for (const model of models) skipped.add(mode.name, model, `it has no ${mode.program}`);
      continue;
    }
    if (models.length > 0) settings.onMode(mode);
    const cases = casesOf(mode, models);
    const isFirst = mode === modes[0];
    const verdicts = await inParallel(cases, (each) => examine(settings, each));
    for (const [index, verdict] of verdicts.entries()) {
      const { architecture } = cases[index] as Case;
      if ('direct' in verdict) checked.push(verdict);
      else
        (verdict.isLack ? skipped : failed).add(
          isFirst ? 'every mode' : mode.name,
          architecture,
          verdict.reason,
        );
    }
    if (isFirst)
      models = models.filter((model) =>
        checked.some(({ direct }) => direct.case.architecture === model),
      );
  }

  const rows = racesIn(
    checked.flatMap(({ racy }) => racy ?? []),
    programs,
  );
  const trials = checked.map(({ direct }) => direct);
  // A group's first finding stands for it, so the trials that the commands repeat come first.
  const shown = [...new Set(rows.map(([, trial]) => trial))];
  const leading = settings.wantsTraces
    ? await inParallel([...shown.entries()], ([index, trial]) =>
        runTrial(settings, trial.case, trial.inputs, join(files, `${index}.jsonl`)),
      )
    : shown;
  const all = [...leading, ...trials.filter((trial) => !shown.includes(trial))];
  const unsaved = {
    findings: sumOf(all, (trial) => trial.unsaved.findings),
    droppedCalls: sumOf(all, (trial) => trial.unsaved.droppedCalls),
  };
  return {
    ...mergeReports(
      all.flatMap(({ reports }) => reports),
      settings.rules,
      unsaved,
    ),
    races: rows.map(([race]) => race),
    cases: checked.length,
    skipped: skipped.list(),
    failed: failed.list(),
  };
}
