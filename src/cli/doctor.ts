import { type Command, InvalidArgumentError, Option } from 'commander';
import { openDevice } from '../device/open.js';
import { readMachine, readSavedReading } from '../doctor/collect.js';
import { type Diagnosis, diagnose } from '../doctor/diagnose.js';
import { type StatementName, statementNames } from '../doctor/statements.js';
import { UsageError } from '../errors.js';
import { exitCodes } from '../exit-codes.js';
import { findLargestAllocation, type SearchResult } from '../memory/search.js';
import { openModel } from '../weights/model.js';
import { wholeNumber } from './arguments.js';
import { describeDevice, deviceOption, tellChoice } from './devices.js';
import { describeDiagnosis, describeSearch } from './doctor-text.js';
import { asJson, tell } from './output.js';

interface Flags {
  root?: string;
  reading?: string;
  llama?: string;
  model?: string;
  require?: StatementName[];
  search?: boolean;
  searchSeconds: number;
  device: string;
  json?: boolean;
}

function addStatement(text: string, earlier: StatementName[] = []): StatementName[] {
  const name = statementNames.find((known) => known.toLowerCase() === text.toLowerCase());
  if (!name) throw new InvalidArgumentError(`It must be one of ${statementNames.join(', ')}.`);
  return [...earlier, name];
}

function sizeOfModel(path: string): number {
  const model = openModel(path);
  model.close();
  return model.bytes;
}

async function search(
  flags: Flags,
  { devices }: Diagnosis,
): Promise<SearchResult & { device: string }> {
  const timeLimitMs = 1000 * flags.searchSeconds;
  const device = openDevice(flags.device, { waitTimeoutMs: timeLimitMs });
  tellChoice(device);
  const own = devices.find(({ pci }) => pci === device.info.pci.toLowerCase());
  const carveOutBytes = own?.pool === 'carve-out' ? (own.largestAllocationBytes ?? 0) : 0;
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
  const modelBytes = flags.model === undefined ? undefined : sizeOfModel(flags.model);
  const { root, llama } = flags;
  const reading = await (flags.reading === undefined
    ? readMachine({ root, llama })
    : readSavedReading(flags.reading));
  const diagnosis = diagnose(reading, { modelBytes });
  if (!flags.json) console.log(describeDiagnosis(diagnosis));

  const found = flags.search ? await search(flags, diagnosis) : undefined;
  if (flags.json) console.log(asJson({ ...diagnosis, search: found }));
  else if (found) console.log(`\n${describeSearch(found.device, found)}`);

  const open = (flags.require ?? []).filter((name) => diagnosis.statements[name] === 'undecidable');
  for (const name of open) tell(`${name} is undecidable: ${diagnosis.reasons[name]}`);
  if (open.length > 0) process.exitCode = exitCodes.nothingChecked;
  if (found?.limitedBy === 'corruption') process.exitCode = exitCodes.unexpected;
}

export function addCommand(program: Command): void {
  program
    .command('doctor')
    .description(
      "explain the machine's memory: what each layer reports, what fits, and what to change",
    )
    .option('--model <path>', 'say whether this model fits, and in which pool')
    .option(
      '--require <name>',
      `exit 69 if this is undecidable: ${statementNames.join(', ')}`,
      addStatement,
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
