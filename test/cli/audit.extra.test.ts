// `hostfence audit` on folders that have no llama.cpp to check. test/engines has the real builds.
import { chmodSync, mkdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { compileC, hostfence, scratchFolder } from '../support/processes.js';
import { readSarif } from '../support/sarif.js';

const file = scratchFolder();

function folderWith(name, script) {
  mkdirSync(file(name));
  if (script) chmodSync(file(`${name}/llama-perplexity`, `#!/bin/sh\n${script}\n`), 0o755);
  return file(name);
}

test.each([
  ['is missing', () => file('missing'), 2, /cannot read .*missing: no such file/],
  ['is empty', () => folderWith('empty'), 69, /empty has no llama-perplexity; build that target/],
  [
    'has a program that does nothing',
    () => folderWith('idle', 'true'),
    69,
    /could not check every mode on dense, moe, recurrent, hybrid: it gave the virtual device no graph/,
  ],
  [
    'has a program that crashes',
    () => folderWith('crashing', 'kill -SEGV $$'),
    69,
    /could not check .*: it ended with SIGSEGV/,
  ],
])('a folder that %s does not pass', (_, folder, status, message) => {
  const result = hostfence(['audit', folder(), '--sarif', file('out.sarif')]);
  expect(result).toMatchObject({ status, stderr: expect.stringMatching(message) });
  expect(readSarif(file('out.sarif')).invocations[0].executionSuccessful).toBe(false);
});

test('a build that loads no model does not pass either', () => {
  const folder = folderWith('old', 'echo "error: unknown model architecture" >&2; exit 1');
  const { status, stdout } = hostfence(['audit', folder, '--json']);
  expect({ status, ...JSON.parse(stdout) }).toMatchObject({
    status: 69,
    cases: 0,
    races: [],
    skipped: [{ mode: 'every mode' }],
  });
});

test.each(['', '0.00.156.602 ', '0.00.156.602 I ', '0.00.156.602 W '])(
  'an assertion that lands after %j in the log gives the same reason',
  (start) => {
    const assertion = 'meta.cpp:495: GGML_ASSERT(axis != SPLIT_AXIS_UNKNOWN) failed';
    const script = `echo "${start}/src/ggml/${assertion}" >&2; exit 1`;
    const { stdout } = hostfence(['audit', folderWith(`asserting ${start}`, script), '--json']);
    expect(JSON.parse(stdout).skipped).toMatchObject([{ reason: assertion }]);
  },
);

test('a static build is told the way forward', () => {
  compileC('test/support/programs/static_ggml.c', `${folderWith('static')}/llama-perplexity`);
  expect(hostfence(['audit', file('static')])).toMatchObject({
    status: 69,
    stdout: expect.stringMatching(/^Nothing was checked/),
    stderr: expect.stringMatching(
      /cannot attach: it links ggml statically; .*BUILD_SHARED_LIBS=ON/,
    ),
  });
});

test('a signal ends the audit, and leaves its report unfinished', () => {
  const folder = folderWith('slow', `echo >> "${file('starts')}"; kill -TERM $PPID; exec sleep 20`);
  expect(hostfence(['audit', folder, '--sarif', file('out.sarif')]).signal).toBe('SIGTERM');
  expect(readFileSync(file('starts'), 'utf8').length).toBeLessThan(12);
  expect(readSarif(file('out.sarif')).invocations[0].executionSuccessful).toBe(false);
});
