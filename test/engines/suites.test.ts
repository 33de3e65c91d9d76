// `hostfence run` around a whole test suite.
import { expect, test } from 'vitest';
import { compileAgainstEngine, file, passes, underHostfence } from './engine.js';

const program = compileAgainstEngine('scenarios', 'scenarios');
const rawStore = {
  kind: 'write-after-read',
  raw: true,
  earlier: { on: 'Virtual0' },
  later: { on: 'host' },
};

test.each([
  ['clean', 0, []],
  ['racy', 66, [rawStore]],
])('ctest with a %s test whose failure it ignores exits %i', (twin, status, findings) => {
  file(
    'CTestTestfile.cmake',
    `add_test(no_ggml true)
     add_test(first "${program}" upload clean)
     add_test(ignored sh -c "'${program}' rawStore ${twin} || true")`,
  );
  expect(underHostfence([], ['ctest', '-j2'], {}, { cwd: file('') })).toMatchObject({
    status,
    findings,
    stdout: expect.stringContaining('100% tests passed'),
  });
});

/** Starts a server, waits for its first line, and ends with `last`. */
function harness(twin, last) {
  const script = `rm -f "$1"; mkfifo "$1"; "$0" server ${twin} >"$1" 2>/dev/null & read line <"$1"; ${last}`;
  return underHostfence(['--keep-going'], ['sh', '-c', script, program, file('pipe')]);
}

test('a server that its harness kills still counts as checked, and keeps its findings', () => {
  expect(harness('clean', 'kill -9 $!')).toMatchObject({
    status: 0,
    findings: [],
    backends: [{ graphs: 1 }],
  });
  expect(harness('racy', 'kill -9 $!')).toMatchObject({ status: 66, findings: [rawStore] });
});

test('a server that its harness leaves running is named, and left alone', () => {
  const { status, stdout, stderr } = harness('racy', 'echo $!');
  expect(process.kill(Number(stdout), 'SIGKILL')).toBe(true);
  expect(status).toBe(66);
  expect(stderr).toContain(`scenarios (process ${stdout.trim()}) is still running`);
});

test("a forked child does not report its parent's work again", () => {
  expect(underHostfence(['--keep-going'], [program, 'forking', 'racy'])).toMatchObject({
    findings: [{ ...rawStore, count: 3 }],
    stats: { submits: 4 },
  });
});

test('thousands of backends come and go, and the one that is freed too early is found', () => {
  expect(underHostfence([], [program, 'manyBackends', 'clean'])).toMatchObject({
    ...passes(5000),
    backends: [{ name: 'Virtual0', graphs: 5000 }],
  });
  expect(underHostfence(['--keep-going'], [program, 'manyBackends', 'racy'])).toMatchObject({
    stdout: '5000\n',
    findings: [
      { kind: 'free-in-flight', count: 1, earlier: { on: 'Virtual0' }, later: { on: 'host' } },
    ],
  });
});

test('an AddressSanitizer build is checked, and its own reports still come', () => {
  const built = compileAgainstEngine('scenarios', 'with-asan', '-fsanitize=address');
  // The small programs never free what they make.
  const run = (name, twin, flags = []) =>
    underHostfence(flags, [built, name, twin], { ASAN_OPTIONS: 'detect_leaks=0' });
  expect(run('rawStore', 'racy')).toMatchObject({ status: 66, findings: [rawStore] });
  expect(run('rawStore', 'racy', ['--inputs', 'ring'])).toMatchObject(passes(1111));
  expect(run('crash', 'clean')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('AddressSanitizer: SEGV'),
  });
});
