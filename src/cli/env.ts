import { resolve } from 'node:path';
import type { Command } from 'commander';
import { UsageError } from '../errors.js';
import { checkedPreloadPath, preloadName } from '../platform/index.js';
import { attachingVariables } from '../run/environment.js';
import { type AttachFlags, addAttachFlags, readAttachFlags } from './attach-flags.js';

/** What a shell, systemd and Docker all read as itself. */
const plain = /^[\p{L}\p{N}_./+@:=,-]*$/u;

function printSettings(flags: AttachFlags & { library?: string }): void {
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
  const lines = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
  const needsQuotes = lines.find((line) => !plain.test(line));
  if (needsQuotes) {
    throw new UsageError(
      `${needsQuotes} would need quotes, which a shell, systemd and Docker each read differently; ` +
        'use paths of letters, digits and ./_-',
    );
  }
  console.log(lines.join('\n'));
}

export function addCommand(program: Command): void {
  const command = program
    .command('env')
    .description(
      'print the variables that load the ring into a ggml, CUDA or HIP program, with no Node in between',
    );
  addAttachFlags(command, 'ring (default), sync or copy', 'Checking is off unless SANITIZE=1.')
    .option('--library <path>', `where the server will find ${preloadName}, if not here`)
    .action(printSettings);
}
