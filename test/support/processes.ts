import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, existsSync, fstatSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll } from 'vitest';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const cliPath = join(root, 'dist/cli/main.js');

/** A folder for one test file. Returns a function that names a file in it, and can write it. */
export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'hostfence-test-'));
  afterAll(() => {
    try {
      rmSync(folder, { recursive: true });
    } catch (error) {
      // Windows keeps a folder for as long as a test has a file of it open.
      if (process.platform !== 'win32') throw error;
    }
  });
  return (name, content) => {
    if (content !== undefined) writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
}

export function countOpenFiles() {
  const isOpen = (descriptor) => {
    try {
      return fstatSync(descriptor).isFile();
    } catch {
      return false;
    }
  };
  return [...Array(256).keys()].filter(isOpen).length;
}

export function execute(program, args, env = {}, options = {}) {
  // Reading those would triple the time that Node takes to start, and only npm needs them.
  const inherited = { ...process.env, NODE_EXTRA_CA_CERTS: undefined };
  if (program === process.execPath && inherited.NODE_PRELOAD) {
    inherited.LD_PRELOAD = inherited.NODE_PRELOAD;
    inherited.NODE_OPTIONS = '--import "data:text/javascript,delete process.env.LD_PRELOAD"';
  }
  const all = { cwd: root, env: { ...inherited, ...env }, timeout: 50_000, ...options };
  const result = spawnSync(program, args, { encoding: 'utf8', ...all });
  if (result.error) throw result.error;
  return result;
}

export function hostfence(args, env, options) {
  return execute(process.execPath, [cliPath, ...args], env, options);
}

/** The variables that `hostfence env` prints. */
export function printedVariables(flags, env) {
  const lines = hostfence(['env', ...flags], env)
    .stdout.trim()
    .split('\n');
  return Object.fromEntries(lines.map((line) => line.split(/=(.*)/, 2)));
}

/** The same for a copy of the library in a scratch folder, as the checkout's path may have a space. */
export function deployedVariables(file, flags, env) {
  const library = file('libhostfence_preload.so');
  for (const name of existsSync(library) ? [] : ['libhostfence_preload.so', 'hostfence-runtime'])
    cpSync(`${root}build/Release/${name}`, file(name), { recursive: true });
  return printedVariables([...flags, '--library', library], env);
}

/** Runs a module that imports the built package as a user would. */
export function runModule(source, env, nodeFlags = []) {
  return execute(process.execPath, [...nodeFlags, '--input-type=module', '-e', source], env);
}

export function compileC(source, output, ...flags) {
  // A sanitized hostfence can be preloaded only into a program that has the sanitizer's runtime.
  const { NATIVE_SANITIZERS } = process.env;
  if (NATIVE_SANITIZERS) flags.push(`-fsanitize=${NATIVE_SANITIZERS}`);
  execFileSync('cc', ['-O1', '-rdynamic', join(root, source), '-o', output, ...flags]);
  return output;
}
