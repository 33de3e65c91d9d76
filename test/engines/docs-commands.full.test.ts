// Every command that the manual and the help show, from an installed package.
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { cudaPrefix, llamaCudaPrefix, pytorchCudaPrefix } from '../../scripts/tools.mjs';
import { examples } from '../../src/cli/examples.js';
import { blocksOf, newProject, succeeds } from '../support/consumer.js';
import { execute, root } from '../support/processes.js';
import { file, prefix } from './engine.js';

const shell = newProject(file('project'));
const inProject = (name) => file(`project/${name}`);
const cuda = cudaPrefix();
const folders = [inProject('tools'), process.env.PATH, `${prefix}/bin`, `${cuda}/bin`];
// nvcc splits these flags at every space, and the checkout's path may have one.
const env = { PATH: folders.join(':'), NVCC_PREPEND_FLAGS: '-ccbin c++ -Lcuda/lib' };

beforeAll(() => {
  const pack = ['pack', '--ignore-scripts', '--silent', '--pack-destination', file('.')];
  const TARBALL = file(succeeds(execute('npm', pack)).trim());
  const CCACHE_BASEDIR = inProject('node_modules/hostfence');
  succeeds(
    shell('npm install --ignore-scripts "$TARBALL"; npx hostfence build', {
      TARBALL,
      CCACHE_BASEDIR,
    }),
  );
  succeeds(
    shell(
      'cp -r node_modules/hostfence/examples .; npx hostfence model tiny.gguf --text tiny.txt; head -c 100000 tiny.gguf > start.gguf',
    ),
  );
  for (const [link, target] of [
    ['build/bin', `${prefix}/bin`],
    ['cuda/lib', `${cuda}/lib`],
    ['cuda-build/bin', `${llamaCudaPrefix()}/bin`],
    ['tools/pytest', `${pytorchCudaPrefix()}/bin/pytest`],
  ]) {
    mkdirSync(inProject(link.split('/')[0]));
    symlinkSync(target, inProject(link));
  }
  for (const [name, page, language] of [
    ['refill.cu', 'hip-and-cuda', 'cpp'],
    ['engine.py', 'traces', 'python'],
    ['test_upload.py', 'pytorch', 'python'],
  ])
    writeFileSync(inProject(name), blocksOf(`docs/${page}.md`, language)[0]);
}, 900_000);

// Other tests run the installs and the builds. The rest needs a download, a daemon or a real model.
const isRunHere = (line) =>
  /^((\w+=\S+ )?npx hostfence (?!build)|nvcc |python3 |node examples\S+fuzz)/.test(line);

// Several pages make the same model, and `model` overwrites nothing.
function follow(command) {
  if (command.startsWith('npx hostfence model '))
    for (const name of command.match(/\w+\.(gguf|txt)/g)) rmSync(inProject(name), { force: true });
  return shell(command, env);
}

const pages = [
  'README.md',
  ...readdirSync(`${root}docs`)
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const commandsOf = (page) =>
  blocksOf(page, 'sh').join('').replaceAll('\\\n', '').split('\n').filter(isRunHere);

describe.each(pages.filter((page) => commandsOf(page).length > 0))('%s', (page) => {
  test.each(commandsOf(page))('%s', (command) => {
    const { status, stdout, stderr } = follow(command);
    expect(status, stdout.slice(-2000) + stderr.slice(-2000)).toBe(
      Number(/# exits (\d+)/.exec(command)?.[1] ?? 0),
    );
    const [, printed] = /# prints (.*)/.exec(command) ?? [];
    if (printed) expect(stdout).toBe(`${printed}\n`);
  });
});

test("the guide's report has the lines of its program", () => {
  const { stderr } = shell('npx hostfence run --virtual-cuda -- ./refill', env);
  const placesIn = (text) => [...new Set(text.match(/refill\.cu:\d+/g))];
  expect(placesIn(stderr)).toEqual(placesIn(readFileSync(`${root}docs/hip-and-cuda.md`, 'utf8')));
});

test.each(Object.entries(examples).flatMap(([name, lines]) => lines.map((line) => [line, name])))(
  "the help's example %s works",
  (line, name) => {
    expect(shell(`npx hostfence ${name} --help`).stdout).toContain(`  ${line}\n`);
    const { status, stderr } = follow(`npx ${line}`);
    // The examples of these two commands are given programs that race.
    expect(status, stderr.slice(-2000)).toBe(['run', 'audit'].includes(name) ? 66 : 0);
  },
);
