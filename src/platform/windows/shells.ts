// Text for a user to give to PowerShell or cmd.
import { UsageError } from '../../errors.js';

/** The result is ASCII, since PowerShell reads a pipe or a script in a code page of its own choice. */
function forPowerShell(text: string): string {
  const escaped = text
    .replace(/[`"$]/g, '`$&')
    .replace(/[^ -~]/g, (unit) => `$([char]${unit.charCodeAt(0)})`);
  return `"${escaped}"`;
}

function cmdSetting(name: string, value: string): string {
  // cmd expands variables even between quotes, and a quote in the value lays its neighbours bare.
  const isUnsafe = /[^ -~]|[%!]/.test(value) || (value.includes('"') && /[&|<>^()]/.test(value));
  if (!isUnsafe) return `set "${name}=${value}"`;
  throw new UsageError(
    `cmd cannot take ${name}=${value} as it is; use --shell powershell, or paths of plain letters, digits and spaces`,
  );
}

export const settingWriters: Record<string, (name: string, value: string) => string> = {
  powershell: (name, value) => `$env:${name} = ${forPowerShell(value)}`,
  cmd: cmdSetting,
};

/** PowerShell takes a bare `--` for itself, and a list with commas for an array. */
const quoted = (word: string): string =>
  word !== '--' && /^[\w.\\/=+:-]+$/.test(word) ? word : forPowerShell(word);

export const commandLineOf = (commands: readonly string[][]): string =>
  commands.map((command) => command.map(quoted).join(' ')).join('; ');
