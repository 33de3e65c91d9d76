import { describe, expect, inject, test } from 'vitest';
import { markedFrame } from '../support/marked-lines.js';
import { root } from '../support/processes.js';
import { reported } from './engine.js';

const source = 'test/engines/programs/python/suite.py';

function pytest(TWIN, args = [], env = {}) {
  const command = [`${inject('pythonToolsPrefix')}/bin/pytest`, '-rA', '-pno:cacheprovider'];
  const result = reported(['--virtual-cuda'], [...command, ...args, `${root}${source}`], {
    TWIN,
    PYTHONDONTWRITEBYTECODE: '1',
    ...env,
  });
  const lines = [...result.stdout.matchAll(/^([A-Z]+) \S+::test_(\w+)/gm)];
  return { ...result, outcomes: lines.map(([, outcome, name]) => `${name} ${outcome}`).sort() };
}

describe.each([
  ['one process', []],
  ['two workers of xdist', ['-n', '2']],
])('with %s', (_, args) => {
  test('each race fails its own test, with the report, and the others go on', () => {
    const { status, stdout, outcomes, findings } = pytest('racy', args);
    expect(outcomes).toEqual([
      'between PASSED',
      'last PASSED',
      'racy_again FAILED',
      'racy_and_expected_to_fail FAILED',
      'racy_and_wrong FAILED',
      'racy_first FAILED',
      'racy_fork FAILED',
      'racy_spawn FAILED',
      'racy_subprocess FAILED',
      'racy_teardown ERROR',
      'racy_teardown PASSED',
    ]);
    const [, ...failures] = stdout.split('= PASSES =')[0].split(/^_+ .*test_racy\w+ _+$/m);
    expect(failures).toHaveLength(8);
    for (const failure of failures) {
      expect(failure).toContain('hostfence: write-after-read on');
      expect(failure).toContain(`#0 refill at ${markedFrame(source, 'suite: later')}`);
      expect(failure).toContain(`#1 refill at ${markedFrame(source, 'suite: earlier')}`);
    }
    expect(stdout).toMatch(/The test's own failure[\s\S]*assert \[2\] == \[0\]/);
    expect(status).toBe(66);
    expect(findings.reduce((sum, { count }) => sum + count, 0)).toBe(8);
  });

  test('the clean twins pass', () => {
    const { status, stdout, findings } = pytest('clean', args);
    expect({ status, findings }).toEqual({ status: 0, findings: [] });
    expect(stdout).toContain('9 passed, 1 xfailed');
  });
});

test("the user's keep_going=0 stops at the first race, whose report pytest does not swallow", () => {
  const result = pytest('racy', ['-k', 'first or last'], { HOSTFENCE_OPTIONS: 'keep_going=0' });
  expect(result).toMatchObject({ status: 66, outcomes: [], findings: [{ count: 1 }] });
  expect(result.stderr).toContain(markedFrame(source, 'suite: later'));
});

test('with checking off, only the wrong result fails a test', () => {
  const { outcomes } = pytest('racy', ['-k', 'first or wrong'], { SANITIZE: '0' });
  expect(outcomes).toEqual(['racy_and_wrong FAILED', 'racy_first PASSED']);
});
