// The packed package, in a project of its own.
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { beforeAll, describe, expect, test } from 'vitest';
import { blocksOf, newProject, succeeds } from '../support/consumer.js';
import { execute, root } from '../support/processes.js';
import { file, prefix } from './engine.js';

const shell = newProject(file('project'));
const inProject = (name) => file(`project/${name}`);
const withLlama = { PATH: `${process.env.PATH}:${prefix}/bin` };
let unbuilt = {};
let withoutCMake = {};

beforeAll(() => {
  const pack = execute('npm', [
    'pack',
    '--ignore-scripts',
    '--silent',
    '--pack-destination',
    file('.'),
  ]);
  const { devDependencies } = JSON.parse(readFileSync(`${root}package.json`, 'utf8'));
  const tools = ['vitest', 'typescript', '@types/node'].map(
    (name) => `'${name}@${devDependencies[name]}'`,
  );
  const env = { TARBALL: file(succeeds(pack).trim()) };
  succeeds(
    shell(`npm install --ignore-scripts --prefer-offline "$TARBALL" ${tools.join(' ')}`, env),
  );
  unbuilt = shell('npx hostfence demo');
  withoutCMake = shell('PATH= "$NODE" node_modules/hostfence/bin/install.js', {
    NODE: process.execPath,
  });
  // The advice must hold for someone who has turned scripts off for good.
  const settings = {
    npm_config_ignore_scripts: 'true',
    CCACHE_BASEDIR: inProject('node_modules/hostfence'),
  };
  succeeds(shell(/`(npx hostfence.*?)`/.exec(unbuilt.stderr)[1], settings));
}, 900_000);

test('without its install script, the first use says how to build, and that works', () => {
  expect(unbuilt).toMatchObject({
    status: 69,
    stderr: expect.stringMatching(/^hostfence: [^\n]*\n$/),
  });
  expect(succeeds(shell('npx hostfence demo'))).toMatch(/direct .* WRONG[\s\S]*ring .* right/);
  expect(readFileSync(inProject('node_modules/hostfence/LICENSE'), 'utf8')).toMatch(/^MIT/);
});

test('with no CMake, its install script says so in one line', () => {
  expect(withoutCMake).toMatchObject({
    status: 69,
    stderr: expect.stringMatching(/^hostfence: [^\n]*needs CMake[^\n]*\n$/),
  });
});

test('each of the README’s commands ends as it says', () => {
  const commands = blocksOf('README.md', 'sh')
    .join('')
    .replaceAll('\\\n', '')
    .match(/^npx .*/gm);
  expect(commands.length).toBeGreaterThan(3);
  for (const command of commands) {
    const { status, stderr } = shell(command, withLlama);
    expect(status, `${command}\n${stderr}`).toBe(Number(/# exits (\d+)/.exec(command)?.[1] ?? 0));
  }
});

test('the README’s snippet prints what it says', () => {
  for (const code of blocksOf('README.md', 'js')) {
    writeFileSync(inProject('snippet.js'), code);
    expect(succeeds(shell('SANITIZE=1 node snippet.js'))).toBe(
      `${/console\.log.* \/\/ (.*)/.exec(code)[1]}\n`,
    );
  }
});

test('the docs’ trace is what their Python writes', () => {
  writeFileSync(inProject('engine.py'), blocksOf('docs/traces.md', 'python')[0]);
  const parsed = (text) =>
    text
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  expect(parsed(succeeds(shell('python3 engine.py')))).toEqual(
    parsed(blocksOf('docs/traces.md', 'jsonl')[0]),
  );
});

test('the types of every export resolve, and are not `any`', () => {
  const source = `import { openDevice, type Finding } from 'hostfence';
    import * as contract from 'hostfence/contract';
    import * as fuzz from 'hostfence/fuzz';
    import 'hostfence/vitest';
    import { expect } from 'vitest';
    export const kinds: Finding['kind'][] = ['use-after-free'];
    await expect(() => [openDevice('virtual'), contract, fuzz]).not.toRace({ later: { on: 'host' } });
    // @ts-expect-error
    await expect(() => {}).toRace('deadlock');
    // @ts-expect-error
    openDevice(0);`;
  writeFileSync(inProject('types.ts'), source);
  succeeds(shell('npx tsc --noEmit --strict --module nodenext --types node types.ts'));
});

describe.each(['forks', 'threads'])('vitest with %s', (pool) => {
  function vitest(name, env, flags = '') {
    cpSync(`${root}test/support/consumer`, inProject('.'), { recursive: true });
    const result = shell(
      `npx vitest run ${name} --pool ${pool} --reporter json --outputFile out.json ${flags}`,
      env,
    );
    const [{ assertionResults, message }] = JSON.parse(
      readFileSync(inProject('out.json'), 'utf8'),
    ).testResults;
    return { ...result, message, tests: assertionResults };
  }

  function expectAsNamed(tests, count) {
    expect(tests).toHaveLength(count);
    for (const { title, status, failureMessages } of tests) {
      expect(status, `${title}\n${failureMessages}`).toBe(
        title.startsWith('fails') ? 'failed' : 'passed',
      );
    }
  }

  test.each(['', '--no-isolate'])('fails the tests that race, with no setup %s', (flags) => {
    const { status, tests } = vitest('races', { SANITIZE: '1' }, flags);
    expect(status).toBe(1);
    expectAsNamed(tests, 7);
    for (const { failureMessages } of tests.slice(1, 3)) {
      expect(failureMessages).toEqual([
        expect.stringMatching(/write-after-read.*upload\.mjs:10.*upload\.mjs:8/s),
      ]);
    }
  });

  test('has a matcher', () => {
    const { tests } = vitest('matcher');
    expectAsNamed(tests, 9);
    expect(tests.at(-1).failureMessages[0]).toContain('checked nothing');
  });

  test.each(['beforeAll', 'afterAll'])('fails the run on a race in %s', (HOOK) => {
    expect(vitest('hook', { HOOK }).status).toBe(0);
    expect(vitest('hook', { HOOK, SANITIZE: '1' }).status).not.toBe(0);
  });
});

test('the docs’ test passes, with hostfence/vitest as a setup file too', () => {
  writeFileSync(inProject('docs.test.ts'), blocksOf('docs/ci.md', 'ts')[0]);
  writeFileSync(
    inProject('setup.config.js'),
    "export default { test: { setupFiles: ['hostfence/vitest'] } };",
  );
  succeeds(shell('npx vitest run docs.test'));
  writeFileSync(
    inProject('docs.test.ts'),
    blocksOf('docs/ci.md', 'ts')[0].replace("import 'hostfence/vitest';", ''),
  );
  succeeds(shell('npx vitest run docs.test --config setup.config.js'));
});
