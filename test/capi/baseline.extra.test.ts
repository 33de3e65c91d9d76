// Groups and baselines under `hostfence run`, on a C program that is edited and built again.
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { hostfence, root } from '../support/processes.js';
import { placeOf, readSarif } from '../support/sarif.js';
import { compile, file } from './library.js';

const source = readFileSync(`${root}test/capi/programs/races.c`, 'utf8');
const built = (name, text, ...flags) =>
  compile(
    file(name, text.replace('"driver.h"', `"${root}test/capi/programs/driver.h"`)),
    'static',
    ...flags,
  );
const before = built('before.c', source);
const after = built(
  'after.c',
  source.replace('static bool clean;', '\n\n\nstatic bool clean;'),
  '-O0',
);

const run = (program, races, ...flags) =>
  hostfence(
    ['run', ...flags, '--', 'sh', '-c', races.map((race) => `"$0" ${race}`).join('; '), program],
    {},
    { cwd: file('.') },
  );
const known = ['--baseline', 'baseline.json'];
const first = run(
  before,
  ['repeatedStore racy', 'repeatedStore racy', 'twoStreams racy'],
  '--keep-going',
  '--report',
  'baseline.json',
);

test('a group is printed once, though two processes have it', () => {
  expect(first.status).toBe(66);
  expect(first.stderr.match(/^hostfence: write-after-read/gm)).toHaveLength(1);
  expect(first.stderr).toMatch(
    / group \w{12}: 1 finding, 200 times in all; hit by before-static\n/,
  );
});

test('known groups pass after a rebuild, and those that are gone are listed', () => {
  const { status, stderr } = run(after, ['repeatedStore racy', 'twoStreams clean'], ...known);
  expect(stderr).toContain('; in the baseline\n');
  expect(stderr).toMatch(/ of the baseline is gone: read-after-write on device; twoStreams calls/);
  expect(status).toBe(0);
});

test('a new group fails, and is the only error in SARIF', () => {
  expect(
    run(after, ['repeatedStore racy', 'earlyFree racy'], ...known, '--sarif', 'out.sarif').status,
  ).toBe(66);
  const { results } = readSarif(file('out.sarif'));
  expect(results).toMatchObject([
    { ruleId: 'write-after-read', level: 'warning', baselineState: 'unchanged' },
    { ruleId: 'free-in-flight', level: 'error', baselineState: 'new' },
  ]);
  const [{ message, codeFlows, locations, relatedLocations }] = results;
  expect(message.text).toMatch(/against \[the earlier read of 'source' by copy on first\]\(1\)\./);
  const steps = codeFlows[0].threadFlows[0].locations.map(({ location }) => placeOf(location));
  expect(steps).toContain(placeOf(relatedLocations[0]));
  expect(steps.at(-1)).toBe(placeOf(locations[0]));
});

test("a baseline excuses neither the program's failure nor a run that checked nothing", () => {
  expect(run(after, ['repeatedStore racy', 'none racy'], ...known).status).toBe(3);
  expect(run('true', [''], ...known).status).toBe(69);
});

test('a baseline is never written over', () => {
  expect(run(after, [''], ...known, '--report', 'baseline.json')).toMatchObject({
    status: 2,
    stderr: 'hostfence: --report baseline.json is also an input\n',
  });
});
