import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll } from 'vitest';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const cliPath = join(root, 'dist/cli/main.js');

/** A folder for one test file. Returns a function that names a file in it, and can write it. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'hostfence-test-'));
  afterAll(() => rmSync(folder, { recursive: true }));
  return (name, content) => {
    if (content !== undefined) writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
}

export function execute(program, args, env = {}, options = {}) {
  const all = { cwd: root, env: { ...process.env, ...env }, timeout: 50_000, ...options };
  const result = spawnSync(program, args, { encoding: 'utf8', ...all });
  if (result.error) throw result.error;
  return result;
}

export function hostfence(args, env, options) {
  return execute(process.execPath, [cliPath, ...args], env, options);
}

/** Runs a module that imports the built package as a user would. */
export function runModule(source, env, nodeFlags = []) {
  return execute(process.execPath, [...nodeFlags, '--input-type=module', '-e', source], env);
}

export function compileC(source, output, ...flags) {
  execFileSync('cc', ['-O1', '-rdynamic', join(root, source), '-o', output, ...flags]);
  return output;
}
