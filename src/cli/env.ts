import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { UsageError } from '../errors.js';
import {
  checkedPreloadPath,
  deploymentAdvice,
  preloadName,
  settingWriters,
} from '../platform/index.js';
import { attachingVariables } from '../run/environment.js';
import { type AttachFlags, addAttachFlags, readAttachFlags } from './attach-flags.js';
import { tell } from './output.js';

const protectingKeys = [
  'inputs',
  'ring_depth',
  'ring_cap',
  'stage_mappings',
  'allocation',
  'host_compute',
];

function printSettings(flags: AttachFlags & { library?: string; shell: string }): void {
  const { settings, options } = readAttachFlags(flags);
  const { inputs = 'ring', sanitize = false } = options;
  if (inputs === 'direct' && !sanitize) {
    throw new UsageError('with inputs direct and checking off, nothing would protect the program');
  }
  const library = checkedPreloadPath(flags.library);
  const report = flags.report && resolve(flags.report);
  const variables = attachingVariables(
    library,
    {
      ...settings,
      inputs,
      sanitize,
      protect: true,
      report,
    },
    options,
  );
  const write = settingWriters[flags.shell] as (typeof settingWriters)[string];
  console.log(
    Object.entries(variables)
      .map(([name, value]) => write(name, value))
      .join('\n'),
  );
  for (const line of deploymentAdvice) tell(line);
}

export function addCommand(program: Command): void {
  const shells = Object.keys(settingWriters);
  const command = program
    .command('env')
    .description(
      'print the variables that load the ring into a ggml, CUDA or HIP program, with no Node in between',
    );
  addAttachFlags(command, {
    policies: 'ring (default), sync or copy',
    checking: "Checking is off unless SANITIZE=1, and then takes the keys of run's help too.",
    applies: (key) => protectingKeys.includes(key),
  })
    .option('--library <path>', `where the server will find ${preloadName}, if not here`)
    .addOption(
      new Option('--shell <shell>', 'the shell to write them for')
        .choices(shells)
        .default(shells[0])
        .hideHelp(shells.length === 1),
    )
    .action(printSettings);
}
