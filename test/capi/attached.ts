// The ways in which a program that links the C library is run.
import { readFileSync, rmSync } from 'node:fs';
import { execute, hostfence } from '../support/processes.js';
import { file } from './library.js';

const withReport = (result, path) => ({ ...result, ...JSON.parse(readFileSync(path, 'utf8')) });

export function underRun(command, { flags = [], env = {}, ...options } = {}) {
  const report = file('run.json');
  const args = ['run', '--report', report, ...flags, '--', ...command];
  return withReport(hostfence(args, env, options), report);
}

export function onlyLinked([program, ...args], { more = '', env = {}, ...options } = {}) {
  const report = file('linked.json');
  rmSync(report, { force: true });
  const variables = { SANITIZE: '1', HOSTFENCE_OPTIONS: `report=${report}:${more}`, ...env };
  return withReport(execute(program, args, variables, options), report);
}

/** The race of programs/staging.h, where the host's side is as `later` says. */
export const overwritesChunk = (later = {}) => ({
  kind: 'write-after-read',
  earlier: { on: 'gpu', access: 'read', label: 'chunk' },
  later: { on: 'host', access: 'write', ...later },
});

export const readsChunk = (later = {}) => ({
  kind: 'read-after-write',
  earlier: { on: 'gpu', access: 'write', label: 'chunk' },
  later: { on: 'host', access: 'read', ...later },
});
