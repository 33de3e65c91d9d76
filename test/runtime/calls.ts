import { readFileSync, rmSync } from 'node:fs';
import { compileC, deployedVariables, execute, scratchFolder } from '../support/processes.js';

export const file = scratchFolder();
export const program = compileC('test/runtime/calls.c', file('calls'), '-ldl', '-pthread');
export const vendors = ['cuda', 'hip'];

/** The lines of calls.c, from a text that has semicolons between them. */
export const inputOf = (script) =>
  `${script
    .trim()
    .split(/\s*;\s*/)
    .join('\n')}\n`;

const preloads = new Map();

/** Runs a script with the libraries that `flags` ask for, and with no Node in between. */
export function runCalls(
  vendor,
  script,
  { options = '', flags = [`--virtual-${vendor}`], library = [] } = {},
) {
  const key = flags.join();
  if (!preloads.has(key)) preloads.set(key, deployedVariables(file, flags).LD_PRELOAD);
  const report = file('report.json');
  rmSync(report, { force: true });
  const asOptions = flags.map((flag) => `${flag.slice(2).replace('-', '_')}=1`);
  const HOSTFENCE_OPTIONS = [...asOptions, 'sanitize=1', `report=${report}`, options].join(':');
  const env = { LD_PRELOAD: preloads.get(key), HOSTFENCE_OPTIONS };
  const result = execute(program, [vendor, ...library], env, { input: inputOf(script) });
  const printed = result.stdout.trim().split('\n').join(' ');
  return { ...result, printed, ...JSON.parse(readFileSync(report, 'utf8')) };
}
