// Text for a user to give to a shell.
import { UsageError } from '../../errors.js';

/** What a shell, systemd and Docker all read as itself. */
const plain = /^[\p{L}\p{N}_./+@:=,-]*$/u;

function plainSetting(name: string, value: string): string {
  const line = `${name}=${value}`;
  if (plain.test(line)) return line;
  throw new UsageError(
    `${line} would need quotes, which a shell, systemd and Docker each read differently; ` +
      'use paths of letters, digits and ./_-',
  );
}

/** How each shell sets a variable. The first is the default. */
export const settingWriters: Record<string, (name: string, value: string) => string> = {
  sh: plainSetting,
};

const quoted = (word: string): string =>
  /^[\w./,=+@:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

/** One line that runs the commands in turn. */
export const commandLineOf = (commands: readonly string[][]): string =>
  commands.map((command) => command.map(quoted).join(' ')).join(' && ');
