// Python's frames and threads, and the loading of the hook, with no PyTorch.
import { mkdirSync, readFileSync } from 'node:fs';
import { describe, expect, inject, test } from 'vitest';
import { markedFrame, markedSides, sidesIn } from '../support/marked-lines.js';
import { execute, root } from '../support/processes.js';
import { placeOf, readSarif } from '../support/sarif.js';
import { file, reported } from './engine.js';
import { folder, runRace, source, testFrames, tidy } from './python-races.js';

const python = `${inject('pythonToolsPrefix')}/bin/python`;
const run = (...args) => runRace(python, ...args);
const right = { status: 0, findings: [], stdout: '[1, 2]\n' };

describe('Python 3.11', () => testFrames(python));

describe('frames', () => {
  test("are the program's alone, in any alphabet, and the race gives wrong data", () => {
    const { later } = run('coroutine', 'racy').findings[0];
    expect(later.stack[0]).toBe(`größe at ${markedFrame(source, 'coroutine: later')}`);
    expect(later.stack.filter((frame) => !/\.py:\d+$/.test(frame))).toEqual([]);
    expect(run('coroutine', 'racy', [], { SANITIZE: '0' }).stdout).toBe('[2, 2]\n');
  });

  test('are the places of SARIF and of the timeline', () => {
    run('refill', 'racy', ['--sarif', file('out.sarif'), '--html', file('out.html')]);
    const later = markedFrame(source, 'refill: later').slice(root.length);
    const [result] = readSarif(file('out.sarif')).results;
    expect(placeOf(result.locations[0])).toBe(later);
    expect(placeOf(result.relatedLocations[0])).toMatch(`${folder}/staging.py:`);
    expect(readFileSync(file('out.html'), 'utf8')).toContain(later);
  });

  test.each([
    ['race:^refill$', 0],
    ['write-after-read:races.py$', 0],
    ['race:^without_lock$', 66],
  ])('are what the suppression %s is tried on', (line, status) => {
    const flags = ['--suppressions', file('suppressions', `${line}\n`)];
    expect(run('refill', 'racy', flags).status).toBe(status);
  });
});

describe("another thread's wait", () => {
  test.each([
    'beside_wait',
    'sleeping_beside_wait',
    'computing_beside_wait',
    'sleeping_beside_polls',
  ])('hides no race in %s, and orders a thread that is told of it', (name) => {
    const { findings } = run(name, 'racy');
    expect(findings.map((finding) => sidesIn(source, finding))).toEqual([
      markedSides(source, 'thread', { depths: [1, 0] }),
    ]);
    expect(run(name, 'racy', [], { SANITIZE: '0' }).stdout).toBe('[2, 2]\n');
    expect(run(name, 'clean')).toMatchObject(right);
  });

  test('ends beside a thread that spins until it is told, and the summary says so', () => {
    const result = run('spinning_on_flag', 'clean', [], {
      HOSTFENCE_OPTIONS: 'thread_patience_ms=40',
    });
    expect(result).toMatchObject({ ...right, stats: { waitsBesideBusyThread: 2 } });
    expect(result.stderr).toContain('2 waits ended while another thread was busy');
  });
});

describe('the hook', () => {
  const show = [
    'import os, sys',
    'print(sys.path, os.environ.get("PYTHONPATH"), getattr(sys, "customized", 0))',
    'print(getattr(sys.modules.get("sitecustomize"), "customized", None))',
    'sys.stderr.write(str("hostfence_hook" in sys.modules))',
  ].join('\n');

  test.each([
    ['no PYTHONPATH', undefined],
    ["the user's own sitecustomize", file('site')],
  ])('loads itself, and leaves Python as it was with %s', (_, PYTHONPATH) => {
    mkdirSync(file('site'), { recursive: true });
    file('site/sitecustomize.py', 'import sys\ncustomized = sys.customized = 7\n');
    const env = { ...tidy, PYTHONPATH };
    const alone = execute(python, ['-c', show], env);
    expect(alone.stdout.endsWith(' 7\n7\n')).toBe(Boolean(PYTHONPATH));
    expect(reported(['--virtual-cuda'], [python, '-c', show], env)).toMatchObject({
      stdout: alone.stdout,
      stderr: expect.stringMatching(/^True/),
    });
  });
});
