import { mkdirSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { cliPath, execute, hostfence, root, scratchFolder } from '../support/processes.js';

const file = scratchFolder();
const fuzz = (flags, env) => hostfence(['fuzz', ...flags.split(' ')], env);
const reportOf = (flags) => JSON.parse(fuzz(`${flags} --json`).stdout);

describe('hostfence fuzz', () => {
  test('direct fails and shrinks to two chunks, and its command and its test replay that', () => {
    const { status, stdout } = fuzz('--inputs direct --seed 7 --runs 8');
    const [, verdict, replay, pasted] =
      /^(Case \d+ fails.*?)\n\nReplay it with: hostfence fuzz (.*?)\n\nOr as a test:\n\n(.*;)\n\n8 cases/s.exec(
        stdout,
      );
    expect(status).toBe(66);
    expect(verdict).toMatch(
      /to 2 chunks:\n\nwrite-after-read.*\n +Later: write .* on the host[\s\S]*Earlier: read/,
    );
    expect(fuzz(replay)).toMatchObject({ status: 66, stdout: expect.stringContaining(pasted) });

    mkdirSync(file('node_modules'));
    symlinkSync(root, file('node_modules/hostfence'));
    const run = (source) => execute(process.execPath, [file('pasted.mjs', source)]);
    expect(run(pasted)).toMatchObject({
      status: 1,
      stdout: expect.stringContaining('write-after-read'),
    });
    expect(run(pasted.replace("'direct'", "'ring'")).status).toBe(0);
  });

  test('neither workers nor shards change the result', () => {
    const flags = '--inputs direct --seed 3 --runs 45';
    const whole = reportOf(`${flags} --workers 1`);
    expect(whole.failures).toBeGreaterThan(5);
    expect(reportOf(`${flags} --workers 3`)).toEqual(whole);
    const shards = ['1/2', '2/2'].map((shard) => reportOf(`${flags} --shard ${shard}`));
    for (const key of ['runs', 'failures', 'computes', 'comparisons']) {
      expect(shards[0][key] + shards[1][key]).toBe(whole[key]);
    }
    expect(shards.map(({ counterexample }) => counterexample)).toContainEqual(whole.counterexample);
  });

  test('a terminal gets a progress bar', () => {
    const terminal = 'data:text/javascript,process.stderr.isTTY=true;process.stderr.columns=99';
    const command = ['--import', terminal, cliPath, 'fuzz', '--runs', '2', '--seed', '5'];
    expect(execute(process.execPath, command)).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(/seed 5 .* 0\/2 cases/),
      stdout: expect.stringMatching(/^2 cases, 0 failures \(seed 5; .*\)\n$/),
    });
  });

  test.each([
    ['--runs 0', 2, /--runs.*whole number/],
    ['--shard 3/2', 2, /I from 1 to N/],
    ['--inputs rign', 2, /inputs must be direct, copy, sync or ring/],
    ['--case 3', 2, /--case needs --seed/],
    ['--runs 1 --shard 2/2', 69, /nothing was checked/],
  ])('%s exits %i with one message', (flags, status, cause) => {
    const result = fuzz(flags);
    expect(result).toMatchObject({ status, stdout: '', stderr: expect.stringMatching(cause) });
    expect(result.stderr.trimEnd().split('\n')).toHaveLength(1);
  });
});
