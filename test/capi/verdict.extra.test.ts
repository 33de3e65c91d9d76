// A race fails the run whatever else goes wrong, and an incomplete check does not pass.
import { openSync, readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { execute, hostfence } from '../support/processes.js';
import { readSarif } from '../support/sarif.js';
import { onlyLinked, overwritesChunk, underRun } from './attached.js';
import { compile, file } from './library.js';

const program = compile('hardships.c', 'shared');
const ignoringStatus = (...command) => ['sh', '-c', '"$@"; true', 'sh', ...command];
const outputs = ['--sarif', file('out.sarif'), '--html', file('out.html')];
const sarifProblems = () => JSON.stringify(readSarif(file('out.sarif')).invocations[0]);

describe.each([
  ['a raw', {}],
  ['a declared', { DECLARED: '1' }],
])('%s race', (_, env) => {
  test.each([
    'noDescriptors',
    'noMappings',
    'noRoomInFiles',
    'noPrivileges',
    'closedErrorPipe',
    'fullErrorFile',
  ])('gives 66 with %s, and its twin 0', (name) => {
    const run = (twin) =>
      underRun(ignoringStatus(program, name, twin), { env, flags: ['--keep-going'] });
    expect(run('clean')).toMatchObject({ status: 0, findings: [] });
    const { status, findings, lostFindings } = run('racy');
    expect(status).toBe(66);
    if (lostFindings === undefined) expect(findings).toMatchObject([overwritesChunk()]);
    else expect(lostFindings).toBe(1);

    for (const HOSTFENCE_OPTIONS of ['', 'keep_going=1']) {
      const alone = (twin) =>
        execute(program, [name, twin], { SANITIZE: '1', HOSTFENCE_OPTIONS, ...env }).status;
      expect([alone('racy'), alone('clean')]).toEqual([66, 0]);
    }
  });
});

test.each(['noPrivileges', 'closedErrorPipe'])('the details survive %s', (name) => {
  expect(underRun([program, name, 'racy']).findings).toMatchObject([overwritesChunk()]);
});

test('every report says when the details were lost', () => {
  const result = underRun([program, 'noRoomInFiles', 'racy'], { flags: outputs });
  expect(result).toMatchObject({ status: 66, findings: [], lostFindings: 1 });
  for (const text of [result.stderr, sarifProblems(), readFileSync(file('out.html'), 'utf8')])
    expect(text).toContain('the details of 1 finding were lost');
});

test('a report that could not be finished does not pass for a clean one', () => {
  expect(onlyLinked([program, 'noRoomInFiles', 'racy'])).toMatchObject({
    status: 66,
    unfinished: true,
  });
  expect(onlyLinked([program, 'plain', 'clean'])).not.toHaveProperty('unfinished');
});

test('run gives 66 when its own output goes to a full disk', () => {
  const full = openSync('/dev/full', 'w');
  const args = ['run', '--json', '--', program, 'plain', 'racy'];
  expect(hostfence(args, {}, { stdio: ['ignore', full, full] }).status).toBe(66);
});

test('a later process does not overwrite the findings of an earlier one', () => {
  const env = { SANITIZE: '1', HOSTFENCE_OPTIONS: `report=${file('shared.json')}` };
  for (const twin of ['racy', 'clean']) execute(program, ['plain', twin], env);
  const findingsIn = (name) => JSON.parse(readFileSync(file(name), 'utf8')).findings;
  expect(findingsIn('shared.old1.json')).toMatchObject([overwritesChunk()]);
  expect(findingsIn('shared.json')).toEqual([]);
});

test('a forked child does not repeat its parent’s findings', () => {
  const command = [program, 'childAfterRace', 'racy'];
  const once = {
    ...{ status: 66, stdout: 'the child gave 0\n' },
    findings: [{ ...overwritesChunk(), count: 1 }],
  };
  expect(underRun(command, { flags: ['--keep-going'] })).toMatchObject(once);
  expect(onlyLinked(command, { more: 'keep_going=1' })).toMatchObject(once);
  const ofChildren = readdirSync(file('.')).filter((name) => /^linked\.\d+\.json$/.test(name));
  expect(ofChildren.map((name) => JSON.parse(readFileSync(file(name), 'utf8')).findings)).toEqual([
    [],
  ]);
});

describe.each([underRun, onlyLinked])('%o', (run) => {
  const dropped = [
    { call: 'hostfence_access', count: 1, cause: expect.stringMatching(/declared/) },
  ];

  test('an undeclared operand leaves the others checked, and the run incomplete', () => {
    expect(run([program, 'undeclaredOperand', 'racy'])).toMatchObject({
      status: 66,
      findings: [overwritesChunk()],
    });
    expect(run([program, 'undeclaredOperand', 'clean'])).toMatchObject({
      ...{ status: 69, findings: [], dropped },
      stderr: expect.stringContaining('hostfence_access was ignored'),
    });
  });

  test('a store is seen past compare_limit', () => {
    expect(run([program, 'pastCompareLimit', 'racy'])).toMatchObject({
      status: 66,
      findings: [{ ...overwritesChunk(), buffer: 'weights', guard: 'compare', approximate: true }],
    });
    expect(run([program, 'pastCompareLimit', 'clean'])).toMatchObject({ status: 0, findings: [] });
  });

  test('a label cannot steer a terminal or a CI runner', () => {
    const { stderr, findings } = run([program, 'hostileLabel', 'racy']);
    expect(findings[0].earlier.label).toBe('a\n##[error]b\n::error::c \u202e d \x1b[2J');
    expect(stderr).toContain(String.raw`a\x0a##\x5berror]b\x0a::error::c \u202e d \x1b[2J`);
    for (const command of ['##[', '\n::', '\u202e', '\x1b']) expect(stderr).not.toContain(command);
  });
});

test('a dropped declaration is in the SARIF', () => {
  underRun([program, 'undeclaredOperand', 'clean'], { flags: outputs });
  expect(readSarif(file('out.sarif')).invocations[0].executionSuccessful).toBe(false);
  expect(sarifProblems()).toContain('hostfence_access was ignored 1 time');
});

test('the closing line counts downloads in which an early read cannot be seen', () => {
  const run = (guard) =>
    underRun([program, 'pendingDownload', 'clean'], {
      env: { HOSTFENCE_OPTIONS: `guard=${guard}` },
    });
  expect(run('compare')).toMatchObject({
    stats: { unseenDownloadBytes: 2048 },
    stderr: expect.stringContaining(
      'an early read would have gone unseen in 2048 downloaded bytes',
    ),
  });
  expect(run('trap').stderr).not.toContain('unseen');
});
