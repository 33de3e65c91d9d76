import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { execute } from '../support/processes.js';
import { compile, file } from './library.js';
import { races } from './races.js';

const programs = { static: compile('races.c'), shared: compile('races.c', 'shared') };

function checked(args, options = '', kind = 'static') {
  const report = file('report.json');
  const env = { SANITIZE: '1', HOSTFENCE_OPTIONS: `report=${report}:${options}` };
  return { ...execute(programs[kind], args, env), ...JSON.parse(readFileSync(report, 'utf8')) };
}

describe.each(Object.entries(races))('%s', (name, { right, wrong = right, finding }) => {
  test.each(['static', 'shared'])('is found, and its twin is clean, linked %s', (kind) => {
    const racy = checked([name, 'racy'], '', kind);
    expect(racy).toMatchObject({ status: 66, findings: [finding] });
    for (const { stack } of [racy.findings[0].earlier, racy.findings[0].later]) {
      expect(stack.join('\n')).not.toMatch(/^hostfence|hostfence::|libhostfence/m);
    }
    expect(racy.stderr).not.toContain('input policy'); // A C backend has none.
    expect(racy.findings[0].earlier.stack[0]).toMatch(/ at .*(driver\.h|races\.c):\d+ /);
    expect(checked([name, 'clean'], '', kind)).toMatchObject({
      status: 0,
      stdout: `${right}\n`,
      stderr: '',
      findings: [],
    });
  });

  test(`gives ${wrong} unchecked, and its twin ${right}`, () => {
    const outputs = ['racy', 'clean'].map((twin) => execute(programs.static, [name, twin]));
    // With no wait on its own thread, that store races with the device's thread in the plain sense.
    const isThreadRace = name === 'outputThread' && process.env.NATIVE_SANITIZERS === 'thread';
    const ending = isThreadRace
      ? { status: 66, stderr: expect.stringMatching(/ThreadSanitizer: data race.*#0 store /s) }
      : { status: 0 };
    expect(outputs).toMatchObject([
      { ...ending, stdout: `${wrong}\n` },
      { status: 0, stdout: `${right}\n` },
    ]);
  });
});

test('a trapped store names its own line, also when the program is not position-independent', () => {
  const { stderr } = execute(compile('races.c', 'static', '-no-pie'), ['trappedStore', 'racy'], {
    GGML_SCHED_SANITIZE: '1',
  });
  expect(stderr).toMatch(
    /raw write on the host:\n +#0 store at .*races\.c:\d+ .*\n +#1 overwrite at /,
  );
});

test('two paths to one call, at one depth, each keep their own stack', () => {
  const sides = (caller) => ({
    kind: 'write-after-read',
    earlier: { stack: expect.arrayContaining([expect.stringMatching(`^${caller} at `)]) },
    later: { on: 'host' },
  });
  expect(checked(['twoPaths', 'racy'], 'keep_going=1').findings).toMatchObject(
    ['left', 'right'].map(sides),
  );
  expect(checked(['twoPaths', 'clean'])).toMatchObject({ status: 0, findings: [] });
});

test('without addr2line, frames still have their names and are all the program’s', () => {
  const { stderr } = execute(programs.static, ['declaredStore', 'racy'], {
    SANITIZE: '1',
    PATH: '/absent',
  });
  expect(stderr).toMatch(
    /in hostfence_write:\n +#0 (overwrite|declaredStore)\S* \(races-static\+0x/,
  );
});

test('with keep_going, repeats are one finding, the program finishes, and the code is 66', () => {
  const result = checked(['repeatedStore', 'racy'], 'keep_going=1');
  expect(result).toMatchObject({ status: 66, stdout: '101\n', findings: [{ count: 100 }] });
  expect(result.stats).toMatchObject({ submits: 100, waits: 1, trapBytes: 4 });
  expect(result.stderr.match(/^hostfence: .*/gm)).toEqual([
    'hostfence: write-after-read on pinned, bytes [0, 1)',
    'hostfence: write-after-read on pinned, bytes [0, 1), 100 times',
  ]);
});

test('abort_on_error gives SIGABRT, and guard=compare weakens a trap', () => {
  expect(checked(['trappedStore', 'racy'], 'abort_on_error=1').signal).toBe('SIGABRT');
  expect(checked(['trappedStore', 'racy'], 'guard=compare').findings).toMatchObject([
    { guard: 'compare' },
  ]);
});

test.each([
  [
    { HOSTFENCE_OPTIONS: 'colour=1' },
    2,
    /^hostfence: HOSTFENCE_OPTIONS: unknown option 'colour'.*\n$/,
  ],
  [
    { SANITIZE: '1', HOSTFENCE_OPTIONS: 'report=absent/r' },
    2,
    /^hostfence: cannot write absent\/r: .*\n$/,
  ],
  [{ SANITIZE: 'address' }, 0, /^hostfence: SANITIZE=address is not a value .*\n$/],
])('with %j it exits %i and says why', (env, status, stderr) => {
  expect(execute(programs.static, ['trappedStore', 'racy'], env)).toMatchObject({
    status,
    stderr: expect.stringMatching(stderr),
  });
});

test('a declaration that was ignored, and a run that checked nothing, are both told', () => {
  const source = file(
    'careless.c',
    `#include <hostfence.h>
    int main(void) {
      static int bytes;
      for (int i = 0; i < 3; ++i) hostfence_read(hostfence_default(), &bytes, &bytes, 4, "");
      return hostfence_destroy(hostfence_default()) != HOSTFENCE_MISUSE;
    }`,
  );
  expect(execute(compile(source), [], { SANITIZE: '1' })).toMatchObject({
    status: 69,
    stderr: expect.stringMatching(
      /^hostfence: hostfence_read was ignored: stream 0x\w+ is not declared.*\n +#0 main at .*careless\.c:4 .*\nhostfence: nothing was checked: .*\n$/,
    ),
  });
});
