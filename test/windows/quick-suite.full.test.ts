// The tests of `npm test`, in Node for Windows under Wine.
import { copyFileSync, cpSync, existsSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { windowsBindingsPrefix } from '../../scripts/tools.mjs';
import { execute, root } from '../support/processes.js';
import { notUnderWine } from './not-under-wine.js';
import { drive, installed, winePrefix } from './paths.js';
import { compile, file, node, onWine } from './wine.js';

const checkout = `${drive}/checkout`;

function prepare() {
  const listed = execute('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard']);
  for (const path of listed.stdout.split('\0').filter((name) => name && existsSync(name)))
    cpSync(`${root}${path}`, `${checkout}/${path}`);
  for (const part of ['dist', 'prebuilds'])
    cpSync(`${installed}/${part}`, `${checkout}/${part}`, { recursive: true });
  // The bundler cannot follow Linux's links, so it gets a copy of the packages.
  for (const folder of [root, `${windowsBindingsPrefix()}/`])
    cpSync(`${folder}node_modules`, `${checkout}/node_modules`, {
      recursive: true,
      filter: (path) => !path.endsWith('/.bin'),
    });
  compile('test/windows/programs/random.c', 'random.dll', '-shared');
  copyFileSync(file('random.dll'), `${winePrefix}/drive_c/windows/system32/bcryptprimitives.dll`);
}

test('all pass, but those that are listed with a reason', { timeout: 1_800_000 }, () => {
  prepare();
  const vitest = ['node_modules/vitest/vitest.mjs', 'run', '--project', 'quick:*'];
  const { stderr } = onWine(
    node,
    [...vitest, '--reporter=json', '--outputFile=results.json'],
    { WINEPATH: 'W:\\node' },
    { cwd: checkout, timeout: 1_700_000 },
  );
  expect(existsSync(`${checkout}/results.json`), stderr).toBe(true);
  const { testResults, numPassedTests } = JSON.parse(
    readFileSync(`${checkout}/results.json`, 'utf8'),
  );
  const failed = testResults.flatMap(({ name, status, assertionResults }) => {
    const path = name.replace(/.*checkout[\\/]/, '');
    const own = assertionResults.filter((result) => result.status !== 'passed');
    // A file can fail outside its tests.
    return status === 'failed' && own.length === 0
      ? path
      : own.map(({ fullName }) => `${path} > ${fullName}`);
  });
  expect(failed.filter((name) => !notUnderWine.some(([pattern]) => pattern.test(name)))).toEqual(
    [],
  );
  expect(notUnderWine.filter(([pattern]) => !failed.some((name) => pattern.test(name)))).toEqual(
    [],
  );
  expect(numPassedTests).toBeGreaterThan(1000);
});
