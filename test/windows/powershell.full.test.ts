// PowerShell itself reads what hostfence writes for it. This is its build for Linux.
import { expect, test } from 'vitest';
import { powerShellPrefix } from '../../scripts/tools.mjs';
import { commandLineOf, settingWriters } from '../../src/platform/windows/shells.js';
import { execute } from '../support/processes.js';

const prefix = powerShellPrefix();
const words = [
  'C:\\Program Files (x86)\\a&b;c',
  'report="C:\\Zoë 张\\😀"',
  "$(exit 3) `n 'it' “is”",
  '--',
  'Virtual0,Virtual1',
  '-ngl',
  'a.gguf',
];

function printed(script) {
  const env = {
    DOTNET_ROOT: `${prefix}/lib/dotnet`,
    DOTNET_SYSTEM_GLOBALIZATION_INVARIANT: '1',
    POWERSHELL_TELEMETRY_OPTOUT: '1',
    POWERSHELL_UPDATECHECK: 'Off',
  };
  const encoded = Buffer.from(script, 'utf16le').toString('base64');
  const { stdout, stderr } = execute(
    `${prefix}/bin/pwsh`,
    ['-NoProfile', '-EncodedCommand', encoded],
    env,
  );
  expect(stderr).toBe('');
  return stdout.trimEnd().split('\n');
}

test('a setting keeps its value', () => {
  const lines = words.map(
    (word) => `${settingWriters.powershell('SETTING', word)}; printenv SETTING`,
  );
  expect(printed(lines.join('\n'))).toEqual(words);
});

test('a command keeps its words', () => {
  expect(
    printed(
      commandLineOf([
        ['printf', '%s\\n', ...words],
        ['printf', 'last'],
      ]),
    ),
  ).toEqual([...words, 'last']);
});
