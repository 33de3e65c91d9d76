// Each allocation, and each operation on a thread, a mapping or a file, fails in its turn while a
// race is being reported. programs/failures.c does the failing.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { attachingVariables } from '../../src/run/environment.js';
import { inRunFolder } from '../../src/run/folder.js';
import { mergeReports, readProcessReports } from '../../src/run/reports.js';
import { deployedVariables } from '../support/processes.js';
import { overwritesChunk } from './attached.js';
import { compile, file } from './library.js';

const program = compile('failures.c', 'shared', '-rdynamic');
const preload = deployedVariables(file, []).LD_PRELOAD;
// Without addr2line a run takes a few milliseconds. Looking for it is still among the operations.
const start = (args, env) =>
  spawnSync(program, args, { encoding: 'utf8', timeout: 20_000, env: { PATH: '/none', ...env } });

function onlyLinked(args, keepGoing) {
  const folder = mkdtempSync(file('linked'));
  const { status, stdout } = start(args, {
    SANITIZE: '1',
    HOSTFENCE_OPTIONS: `report=${folder}/report:trace=${folder}/trace:keep_going=${keepGoing}`,
  });
  expect([66, 69], `${args}`).toContain(status);
  return { stdout, report: JSON.parse(readFileSync(`${folder}/report`, 'utf8')) };
}

/** What `hostfence run` would be left with, had a harness ignored the program's status. */
const inRun = (args, keepGoing) =>
  inRunFolder(async ({ path, ledger, watchdog }) => {
    watchdog.watch();
    const settings = { sanitize: true, report_dir: path, keep_going: keepGoing };
    const { stdout, signal } = start(args, attachingVariables(preload, settings, {}));
    expect(signal, `${args}`).toBeNull();
    return { stdout, report: mergeReports(readProcessReports(path), [], ledger.read()) };
  });

const cases = [onlyLinked, inRun].flatMap((run) =>
  ['declared', 'trapped', 'compared'].flatMap((race) =>
    ['memory', 'system'].flatMap((family) =>
      ['once', 'onward'].map((extent) => [run, race, family, extent]),
    ),
  ),
);

// A report makes hundreds of allocations, and `test:full` fails every one of them.
const after = (number) => number + (number < 60 || process.env.EVERY_ROW ? 1 : 23);

test.each(cases)('%o, a %s race: %s fails %s', async (run, ...args) => {
  for (const keepGoing of [0, 1]) {
    let number = 1;
    for (; ; number = after(number)) {
      const { stdout, report } = await run([...args, String(number)], keepGoing);
      if (stdout !== 'failed\n') {
        expect(report.findings).toMatchObject([overwritesChunk()]);
        break;
      }
      const { findings, lostFindings, dropped, unfinished } = report;
      expect(findings.length || lostFindings || dropped || unfinished, `${number}`).toBeTruthy();
    }
    expect(number).toBeGreaterThan(10);
  }
});
