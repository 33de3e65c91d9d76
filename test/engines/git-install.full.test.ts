// What is committed, installed from a git URL by the steps in the manual.
import { chmodSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import which from 'which';
import { blocksOf, newProject, succeeds } from '../support/consumer.js';
import { newToolsIn } from '../support/package-managers.js';
import { execute, root } from '../support/processes.js';
import { file, prefix } from './engine.js';

succeeds(execute('git', ['clone', '--quiet', '--bare', root, file('hostfence.git')]));
const commit = succeeds(execute('git', ['rev-parse', 'HEAD'])).trim();
const [, withNpm, withPnpm] = blocksOf('docs/installing.md', 'sh');

// This CMake notes each build that it starts.
mkdirSync(file('counting'));
const counting = `#!/bin/sh\n[ "$1" = --build ] && echo >> "$BUILDS"\nexec "${which.sync('cmake')}" "$@"\n`;
chmodSync(file('counting/cmake', counting), 0o755);
const newTools = newToolsIn(file('new tools'));

test.each([
  ['an npm that runs scripts', '', 'npm install "$URL"'],
  [
    'an npm that has them off',
    '',
    'npm install --ignore-scripts "$URL"; npx hostfence demo || npx hostfence build',
  ],
  ['npm 12', `${newTools}:`, withNpm],
  ['pnpm', `${newTools}:`, withPnpm],
])('with %s it builds once, and finds a race', (name, tools, steps) => {
  const shell = newProject(file(name.replaceAll(' ', '-')));
  const env = {
    URL: `git+${pathToFileURL(file('hostfence.git'))}`,
    COMMIT: commit,
    BUILDS: file(`${name} builds`, ''),
    PATH: `${file('counting')}:${tools}${process.env.PATH}`,
    LLAMA: `${prefix}/bin/llama-perplexity`,
  };
  succeeds(shell(steps, env));
  expect(readFileSync(env.BUILDS, 'utf8')).toBe('\n');
  succeeds(shell('npx hostfence demo && npx hostfence model m.gguf --text t.txt', env));
  const run =
    'npx hostfence run --virtual-igpu -- "$LLAMA" -m m.gguf -f t.txt -c 512 -ub 64 --chunks 1';
  expect(shell(run, env)).toMatchObject({
    status: 66,
    stderr: expect.stringContaining('write-after-read'),
  });
});

test('the types resolve', () => {
  const shell = newProject(file('typed'));
  writeFileSync(
    file('typed/types.ts'),
    "import { openDevice } from 'hostfence'; openDevice('virtual');",
  );
  succeeds(
    shell(
      `npm install --ignore-scripts "${file('an-npm-that-runs-scripts/node_modules/hostfence')}" typescript@6 @types/node@20`,
    ),
  );
  succeeds(shell('npx tsc --noEmit --strict --module nodenext --types node types.ts'));
});
