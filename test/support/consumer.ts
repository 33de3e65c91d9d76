// A user's project, outside the checkout.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect } from 'vitest';
import { execute, root } from './processes.js';

// npm passes its own settings on to a script, and a user's shell has none of them, nor vitest's.
const inherited = Object.keys(process.env).filter((name) =>
  /^(npm_(package|lifecycle|config_local)|VITEST)/.test(name),
);
const usersShell = Object.fromEntries(inherited.map((name) => [name, undefined]));

export function newProject(folder) {
  mkdirSync(folder);
  writeFileSync(`${folder}/package.json`, '{ "private": true, "type": "module" }');
  const { NODE_EXTRA_CA_CERTS } = process.env;
  return (script, env) =>
    execute(
      'bash',
      ['-ec', script],
      { ...usersShell, NODE_EXTRA_CA_CERTS, NO_COLOR: '1', ...env },
      { cwd: folder, timeout: 850_000 },
    );
}

export function succeeds(result) {
  expect(result.status, result.stdout + result.stderr).toBe(0);
  return result.stdout;
}

export const blocksOf = (path, language) =>
  [
    ...readFileSync(`${root}${path}`, 'utf8').matchAll(
      new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 'gs'),
    ),
  ].map(([, code]) => code);
