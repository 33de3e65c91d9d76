// The reports of `hostfence run`, on native programs that need no ggml.
import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { execute, hostfence } from '../support/processes.js';
import { placeOf, readSarif } from '../support/sarif.js';
import { compile, file } from './library.js';
import { races } from './races.js';

const program = compile('races.c');
const checked = (...traces) =>
  JSON.parse(hostfence(['check', '--json', ...traces]).stdout).findings;

function run(flags, command, options) {
  const result = hostfence(['run', '--json', ...flags, '--', ...command], {}, options);
  return { ...result, ...JSON.parse(result.stdout) };
}

const inBothModes = Object.keys(races).flatMap((name) => [0, 1].map((mode) => [name, mode]));

test.each(inBothModes)(
  'the trace of %s gives the live findings, with keep_going=%i',
  (name, keepGoing) => {
    const [trace, report] = [file('alone.jsonl'), file('alone.json')];
    const HOSTFENCE_OPTIONS = `trace=${trace}:report=${report}:keep_going=${keepGoing}`;
    execute(program, [name, 'racy'], { SANITIZE: '1', HOSTFENCE_OPTIONS });
    const { findings } = JSON.parse(readFileSync(report, 'utf8'));
    expect(findings[0]).toMatchObject(races[name].finding);
    expect(checked(trace)).toEqual(findings);
  },
);

const twice = [
  'sh',
  '-c',
  'cd /; "$0" repeatedStore racy >/dev/null 2>&1; "$0" repeatedStore racy; true',
  program,
];

test('findings of child processes are merged, and each process has its own trace', () => {
  const { status, findings, stderr } = run(['--keep-going', '--trace', 'both.jsonl'], twice, {
    cwd: file('.'),
  });
  expect({ status, findings }).toMatchObject({ status: 66, findings: [{ count: 200 }] });
  expect(stderr).toMatch(
    /^101$.*found write-after-read on pinned, bytes \[0, 1\), 200 times\n.*later: raw write on the host, in store at/ms,
  );
  const traces = readdirSync(file('.')).filter((name) => /^both(\.\d+)?\.jsonl$/.test(name));
  expect(traces.map((name) => checked(file(name))[0].count)).toEqual([100, 100]);
  expect(
    checked(
      ...traces
        .sort()
        .reverse()
        .map((name) => file(name)),
    ),
  ).toEqual(findings);
});

test('a forked child’s trace has what it inherited', () => {
  const { findings } = run(['--trace', file('fork.jsonl')], [program, 'storeInChild', 'racy']);
  expect(findings[0].trace).toMatch(/fork\.\d+\.jsonl$/);
  expect([checked(findings[0].trace), checked(file('fork.jsonl'))]).toEqual([findings, []]);
});

test('suppressions reach every process, and their hits are added up', () => {
  file('rules', 'write-after-read:^repeatedStore$\nrace:stale');
  const { status, findings, stderr } = run(['--suppressions', 'rules'], twice, { cwd: file('.') });
  expect([status, findings]).toEqual([0, []]);
  expect(stderr.match(/.*suppression.*/g)).toEqual([
    'hostfence: suppression write-after-read:^repeatedStore$ (line 1) had 200 hits',
    'hostfence: unused suppression race:stale (line 2)',
  ]);
  const alone = execute(program, ['trappedStore', 'racy'], {
    SANITIZE: '1',
    HOSTFENCE_OPTIONS: `suppressions=${file('rules')}`,
  });
  expect(alone.status).toBe(66);
});

test('it writes SARIF and a page, and names no trace that is gone', () => {
  const { stderr, findings } = run(
    ['--sarif', file('out.sarif'), '--html', file('out.html')],
    [program, 'trappedStore', 'racy'],
  );
  const [{ locations, relatedLocations }] = readSarif(file('out.sarif')).results;
  expect([...locations, ...relatedLocations].map(placeOf).join(' ')).toMatch(
    /^test\/capi\/programs\/races.c:\d+ test\/capi\/programs\/driver.h:\d+$/,
  );
  expect(readFileSync(file('out.html'), 'utf8')).toContain('missing wait');
  expect(stderr + JSON.stringify(findings)).not.toMatch(/trace/i);
});

test('a run that checked nothing says so in every form', () => {
  expect(run(['--sarif', file('none.sarif'), '--html', file('none.html')], ['true']).status).toBe(
    69,
  );
  expect(readSarif(file('none.sarif')).invocations[0].executionSuccessful).toBe(false);
  expect(readFileSync(file('none.html'), 'utf8')).toContain('nothing was checked');
});
