// Runs programs of Windows under Wine, which is not Windows: docs/windows.md says what it cannot show.
import { execFileSync, spawnSync } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { afterAll } from 'vitest';
import { mingw } from '../../scripts/build-windows.mjs';
import { root } from '../support/processes.js';
import { drive, installed, onDrive, wineEnvironment } from './paths.js';

const folder = mkdtempSync(`${drive}/Zoë 张/test `);
afterAll(() => rmSync(folder, { recursive: true }));

/** Names a file in the folder that programs start in, and can write it. */
export function file(name, content) {
  if (content !== undefined) writeFileSync(`${folder}/${name}`, content);
  return `${folder}/${name}`;
}

export const readJson = (name) => JSON.parse(readFileSync(file(name), 'utf8'));
export const node = 'W:\\node\\node.exe';
export const cli = onDrive(`${installed}/bin/hostfence.js`);

/** Node cannot use a pipe of Linux's there, so the streams are files. Lines end in LF in the result. */
export function onWine(
  program,
  args,
  env = {},
  { input = '', cwd = folder, timeout = 60_000 } = {},
) {
  const paths = [file('.input', input), file('.output', ''), file('.errors', '')];
  const stdio = paths.map((path, index) => openSync(path, index === 0 ? 'r' : 'a'));
  const options = { cwd, env: { ...wineEnvironment, ...env }, stdio, timeout };
  const { status, error } = spawnSync('wine', [program, ...args], options);
  stdio.forEach(closeSync);
  if (error) throw error;
  const [, stdout, stderr] = paths.map((path) =>
    readFileSync(path, 'utf8').replaceAll('\r\n', '\n'),
  );
  return { status, stdout, stderr };
}

export const hostfence = (args, ...rest) => onWine(node, [cli, ...args], ...rest);

/** Runs a module that imports the installed package. */
export function runModule(source, env, program = node) {
  const module = `${installed}/${folder.slice(-6)}.mjs`;
  writeFileSync(module, source);
  return onWine(program, [onDrive(module)], env);
}

export function compile(source, output, ...flags) {
  const path = file(output);
  execFileSync(mingw('gcc-posix'), ['-O1', `${root}${source}`, '-o', path, ...flags, '-static']);
  return onDrive(path);
}
