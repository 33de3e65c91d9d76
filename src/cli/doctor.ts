import { type Command, InvalidArgumentError, Option } from 'commander';
import { openDevice } from '../device/open.js';
import { readMachine, readSavedReading } from '../doctor/collect.js';
import { type Diagnosis, diagnoseWorkload } from '../doctor/diagnose.js';
import { type CacheType, cacheTypes } from '../doctor/model/need.js';
import { readWorkload, sizeIn } from '../doctor/model/workload.js';
import { type StatementName, statementNames } from '../doctor/statements.js';
import { UsageError } from '../errors.js';
import { exitCodes } from '../exit-codes.js';
import { findLargestAllocation, type SearchResult } from '../memory/search.js';
import { wholeNumber } from './arguments.js';
import { describeDevice, deviceOption, tellChoice } from './devices.js';
import { describeDiagnosis, describeSearch } from './doctor-text.js';
import { asJson, tell } from './output.js';

interface Flags {
  root?: string;
  reading?: string;
  llama?: string;
  model?: string;
  weights?: number;
  context?: number;
  cacheType: CacheType;
  parallel: number;
  mmap: boolean;
  require?: Requirement[];
  search?: boolean;
  searchSeconds: number;
  device: string;
  json?: boolean;
}

type Requirement = StatementName | 'fits';
const requirements: Requirement[] = [...statementNames, 'fits'];

function choiceAmong<T extends string>(choices: readonly T[], text: string): T {
  const choice = choices.find((known) => known.toLowerCase() === text.toLowerCase());
  if (!choice) throw new InvalidArgumentError(`It must be one of ${choices.join(', ')}.`);
  return choice;
}

function size(text: string): number {
  const bytes = sizeIn(text);
  if (bytes === undefined)
    throw new InvalidArgumentError('It must be a size such as 80G or 42.5GB.');
  return bytes;
}

function tokens(text: string): number {
  const isInThousands = /^\d+k$/i.test(text);
  return wholeNumber(1, 2 ** 24)(isInThousands ? String(1024 * Number.parseInt(text, 10)) : text);
}

/** Gives a sentence for each requirement that is not met. */
function unmet(
  required: readonly Requirement[],
  { model, statements, reasons }: Diagnosis,
): string[] {
  return required.flatMap((name) => {
    if (name !== 'fits')
      return statements[name] === 'undecidable' ? `${name} is undecidable: ${reasons[name]}` : [];
    if (model?.fits === 'yes') return [];
    return model?.fits === 'no'
      ? 'the model does not fit'
      : 'whether the model fits is undecidable';
  });
}

async function search(
  flags: Flags,
  { devices }: Diagnosis,
): Promise<SearchResult & { device: string }> {
  const timeLimitMs = 1000 * flags.searchSeconds;
  const device = openDevice(flags.device, { waitTimeoutMs: timeLimitMs });
  tellChoice(device);
  const own = devices.find(({ pci }) => pci === device.info.pci.toLowerCase());
  // Windows does not tell how much of its carve-out is in use.
  const inShared = own?.pool === 'shared' ? own.carveOutBytes : 0;
  const carveOutBytes = (own?.pool === 'carve-out' ? own.largestAllocationBytes : inShared) ?? 0;
  try {
    return {
      device: describeDevice(device),
      ...(await findLargestAllocation(device, { timeLimitMs, carveOutBytes })),
    };
  } finally {
    await device.dispose();
  }
}

async function doctor(flags: Flags, command: Command): Promise<void> {
  const isGiven = (name: string): boolean => command.getOptionValueSource(name) === 'cli';
  if (!flags.search && (isGiven('device') || isGiven('searchSeconds'))) {
    throw new UsageError('--device and --search-seconds are for --search');
  }
  const isAboutModel =
    ['weights', 'context', 'cacheType', 'parallel', 'mmap'].some(isGiven) ||
    flags.require?.includes('fits');
  if (flags.model === undefined && isAboutModel)
    throw new UsageError(
      '--weights, --context, --cache-type, --parallel, --no-mmap and --require fits are for --model',
    );
  const { weights: weightBytes, context, cacheType, parallel, mmap: isMapped } = flags;
  const workload =
    flags.model === undefined
      ? undefined
      : await readWorkload(flags.model, { weightBytes, context, cacheType, parallel, isMapped });
  const { root, llama } = flags;
  const reading = await (flags.reading === undefined
    ? readMachine({ root, llama })
    : readSavedReading(flags.reading));
  const diagnosis = diagnoseWorkload(reading, workload);
  if (!flags.json) console.log(describeDiagnosis(diagnosis));

  const found = flags.search ? await search(flags, diagnosis) : undefined;
  if (flags.json) console.log(asJson({ ...diagnosis, search: found }));
  else if (found) console.log(`\n${describeSearch(found.device, found)}`);

  const failures = unmet(flags.require ?? [], diagnosis);
  for (const failure of failures) tell(failure);
  if (failures.length > 0) process.exitCode = exitCodes.nothingChecked;
  if (found?.limitedBy === 'corruption') process.exitCode = exitCodes.unexpected;
}

export function addCommand(program: Command): void {
  program
    .command('doctor')
    .description(
      "explain the machine's memory: what each layer reports, what fits, and what to change",
    )
    .option(
      '--model <model>',
      'say whether it fits: a file or its first megabytes, a folder, a config.json, or a size such as 80G',
    )
    .option('--weights <size>', "the weights' size, if the model's files do not tell it", size)
    .option(
      '--context <tokens>',
      "add the caches of this context, as llama.cpp's -c; 16k is 16384",
      tokens,
    )
    .option(
      '--cache-type <type>',
      `the KV cache's type: ${cacheTypes.join(', ')}`,
      (text) => choiceAmong(cacheTypes, text),
      'f16',
    )
    .option('--parallel <n>', 'how many sequences share that context', wholeNumber(1, 256), 1)
    .option('--no-mmap', 'the engine reads the model, and does not map it')
    .option(
      '--require <name>',
      `exit 69 unless the model fits (fits), or if this is undecidable: ${statementNames.join(', ')}`,
      (text, earlier: Requirement[] = []) => [...earlier, choiceAmong(requirements, text)],
    )
    .option('--json', 'print the diagnosis, with a reading that --reading can judge elsewhere')
    .addOption(
      new Option('--root <folder>', 'read sys/ and proc/ under this folder').conflicts([
        'reading',
        'llama',
        'search',
      ]),
    )
    .addOption(
      new Option('--reading <file>', 'judge a saved reading').conflicts(['llama', 'search']),
    )
    .option(
      '--llama <program>',
      "run this llama.cpp program with --list-devices, for ggml's own figure",
    )
    .option(
      '--search',
      'find the largest allocation by making it; takes most free memory for a while',
    )
    .option('--search-seconds <n>', 'its time limit', wholeNumber(1, 86_400), 30)
    .addOption(deviceOption())
    .action(doctor);
}
