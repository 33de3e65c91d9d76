// What is committed, installed from a git URL.
import { writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { newProject, succeeds } from '../support/consumer.js';
import { execute, root } from '../support/processes.js';
import { file, prefix } from './engine.js';

succeeds(execute('git', ['clone', '--quiet', '--bare', root, file('hostfence.git')]));
const env = {
  URL: `git+${pathToFileURL(file('hostfence.git'))}`,
  LLAMA: `${prefix}/bin/llama-perplexity`,
};

test('demo and run work, and the types resolve', () => {
  const shell = newProject(file('built'));
  succeeds(shell('npm install "$URL" typescript@6 @types/node@20', env));
  succeeds(shell('npx hostfence demo && npx hostfence model m.gguf --text t.txt'));
  const run =
    'npx hostfence run --virtual-igpu -- "$LLAMA" -m m.gguf -f t.txt -c 512 -ub 64 --chunks 1';
  expect(shell(run, env)).toMatchObject({
    status: 66,
    stderr: expect.stringContaining('write-after-read'),
  });
  writeFileSync(
    file('built/types.ts'),
    "import { openDevice } from 'hostfence'; openDevice('virtual');",
  );
  succeeds(shell('npx tsc --noEmit --strict --module nodenext --types node types.ts'));
});

test('with scripts disabled, the first use says how to build', () => {
  const shell = newProject(file('unbuilt'));
  succeeds(shell('npm install --ignore-scripts "$URL"', env));
  const { status, stderr } = shell('npx --no hostfence demo');
  expect(status).toBe(69);
  succeeds(shell(/`(.*?)`/.exec(stderr)[1], { npm_config_ignore_scripts: 'true' }));
  succeeds(shell('npx hostfence demo'));
});
