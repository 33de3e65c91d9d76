import { readFileSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { execute, hostfence, root, scratchFolder } from '../support/processes.js';
import { placeOf, readSarif } from '../support/sarif.js';
import { alloc, jsonLines, overwrite, read, write } from '../support/traces.js';

const file = scratchFolder();
const check = (args, input, env) => hostfence(['check', ...args], env, { cwd: file('.'), input });
const [racy, clean] = [overwrite(), overwrite({ op: 'sync' })].map(jsonLines);
for (const [name, content] of Object.entries({
  ...{ racy, clean, empty: '', header: '{"op":"header","version":1}\n\n' },
  ...{ cutClean: `${clean}{"op":"acc`, cutRacy: `${racy}{"op":"acc`, bad: `${racy}{"op":"x"}\n` },
  hostOnly: jsonLines([alloc(), write('host'), { op: 'record', on: 'gpu', event: 'e' }]),
  hostRacy: jsonLines([alloc(), { op: 'free', buffer: 'p' }, write('host')]),
  singular: racy.replace('"reads"', '"read"').replace('"writes"', '"write"'),
  syncOfEvent: jsonLines(overwrite({ op: 'sync', event: 'e' })),
})) {
  file(name, content);
}

test.each([
  ['clean', 0, /^hostfence: 0 findings in 4 events\n$/],
  [
    'racy',
    66,
    /^hostfence: write-after-read on p.*Fix: .*Trace: racy\n\nhostfence: 1 finding in 3 events\n$/s,
  ],
  ['empty', 69, /^hostfence: nothing was checked: empty has no events\n$/],
  ['header', 69, /header has no events/],
  ['hostOnly', 69, /nothing was checked: hostOnly has no work on a stream\n$/],
  ['hostRacy', 66, /^hostfence: use-after-free on p/],
  ['clean hostOnly', 69, /hostOnly has no work on a stream/],
  ['hostOnly racy', 66, /write-after-read.*hostOnly has no work on a stream/s],
  ['singular', 2, /^hostfence: singular:2: 'read' must be spelt "reads"\n$/],
  ['syncOfEvent', 2, /^hostfence: syncOfEvent:3: "event" is not a field of a sync.*\n$/],
  ['cutClean', 2, /^hostfence: cutClean:5: warning: the trace is cut off.*\n$/],
  ['cutRacy', 66, /write-after-read.*cutRacy:4: warning/s],
  ['bad', 2, /write-after-read.*\nhostfence: bad:4: unknown op 'x'.*\n$/s],
  ['absent', 2, /^hostfence: cannot read absent: no such file or directory\n$/],
  ['.', 2, /cannot read \.: illegal operation on a directory/],
  ['clean empty', 69, /empty has no events/],
  ['empty racy cutClean', 66, /1 finding in 7 events/],
  ['absent racy', 2, /write-after-read.*cannot read absent/s],
  ['racy racy', 66, /2 times/],
  ['clean --suppressions absent', 2, /^hostfence: cannot read absent: No such file.*\n$/],
  ['clean --sarif absent/out', 2, /^hostfence: cannot write absent\/out: .*\n$/],
  ['clean --sarif out --html out', 2, /--html out is also the file of --sarif/],
])('check %s exits %i', (args, status, stderr) => {
  expect(check(args.split(' '))).toMatchObject({
    status,
    stdout: '',
    stderr: expect.stringMatching(stderr),
  });
});

test.each([[[]], [['-']]])('%j reads standard input, also for a page', (args) => {
  const { status, stdout } = check([...args, '--json', '--html', 'piped.html'], racy);
  expect([status, JSON.parse(stdout)]).toMatchObject([
    66,
    { version: 1, findings: [{ trace: 'stdin' }] },
  ]);
  expect(readFileSync(file('piped.html'), 'utf8')).toContain('missing wait');
});

test('the page of a trace with no work on a stream says that the check is not complete', () => {
  expect(check(['hostOnly', '--html', 'idle.html']).status).toBe(69);
  expect(readFileSync(file('idle.html'), 'utf8')).toContain('the check is not complete');
});

test('an output never replaces a trace', () => {
  symlinkSync('racy', file('link'));
  expect(check(['racy', '--html', 'link']).stderr).toMatch(/--html link is also an input/);
  expect(readFileSync(file('racy'), 'utf8')).toBe(racy);
});

test('suppressions have hit counts, and unused ones a notice', () => {
  file('rules', 'race:tokens\nrace:stale\n');
  for (const result of [
    check(['racy', 'racy', '--suppressions', 'rules']),
    check(['racy', 'racy'], '', { HOSTFENCE_OPTIONS: 'suppressions=rules' }),
  ]) {
    expect([result.status, ...result.stderr.split('\n')]).toEqual([
      0,
      'hostfence: suppression race:tokens (line 1) had 2 hits',
      'hostfence: unused suppression race:stale (line 2)',
      'hostfence: 0 findings in 6 events',
      '',
    ]);
  }
});

test('names cannot steer the terminal, or forge a line', () => {
  const name = 'a\u001b[2J\u009b\nhostfence: 0 findings';
  const events = [
    alloc(name),
    ...[read, write].map((access, i) =>
      access(name + i, { buffer: name }, { label: name, call: name, stack: [name] }),
    ),
  ];
  const { stderr } = check([], `${jsonLines([...events, { op: name }])}`);
  expect(stderr).toContain('a\\x1b[2J\\x9b\\x0ahostfence');
  expect(stderr).not.toMatch(/[^\P{Cc}\n]|^hostfence: 0/mu);
});

describe('SARIF', () => {
  const sarifOf = (events) => {
    check([file('sarif trace', jsonLines(events)), '--sarif', 'out.sarif']);
    return readSarif(file('out.sarif'));
  };
  const withStack = (...stack) => [alloc(), read('gpu'), write('host', {}, { stack })];

  test('names the rule, and both lines', () => {
    const { results, tool, invocations } = sarifOf(overwrite());
    const [{ ruleId, ruleIndex, locations, relatedLocations }] = results;
    expect([ruleId, tool.driver.rules[ruleIndex].id]).toEqual([
      'write-after-read',
      'write-after-read',
    ]);
    expect([...locations, ...relatedLocations].map(placeOf)).toEqual([
      'src/fill.js:7',
      'src/engine.c:12',
    ]);
    expect(invocations[0].executionSuccessful).toBe(true);
  });

  test.each([
    [['f(std::pair<int, int>) at my src/a#1.cpp:3 (app+0x1)'], 'my%20src/a%231.cpp:3'],
    [[`async run (file://${file('a%20b.mjs')}:4:9)`], 'a%20b.mjs:4'],
    [[`file://${file('top.mjs')}:5:1`], 'top.mjs:5'],
    [['  File "engine/run.py", line 6, in step\n    x = y\n'], 'engine/run.py:6'],
    [['src/main.rs:7:5'], 'src/main.rs:7'],
    [['ggml_backend_tensor_set at ggml/a.cpp:1 (app+0x1)', 'fill at b.c:2 (app+0x2)'], 'b.c:2'],
    [
      [
        'copy at ./string/memmove.S:9 (libc.so.6+0x1)',
        'f (node_modules/x/i.js:1:1)',
        'g at /usr/x.h:2 (app+0x2)',
        'a.c:8',
      ],
      'a.c:8',
    ],
    [['g at /elsewhere/x.c:2 (app+0x2)'], 'file:///elsewhere/x.c:2'],
    [['stripped (libllama.so+0x10)'], 'sarif%20trace:3'],
    [['a.c:0'], 'sarif%20trace:3'],
    [[], 'sarif%20trace:3'],
  ])('annotates %j at %s', (stack, place) => {
    expect(placeOf(sarifOf(withStack(...stack)).results[0].locations[0])).toBe(place);
  });

  test('keeps a fingerprint when lines move', () => {
    const [one, moved, other] = [
      'f at a.c:1 (x+0x1)',
      'f at a.c:9 (x+0x7)',
      'g at a.c:1 (x+0x1)',
    ].map((frame) => sarifOf(withStack(frame)).results[0].partialFingerprints);
    expect(moved).toEqual(one);
    expect(other).not.toEqual(one);
  });

  test('keeps names as text', () => {
    const label = '[click](https://example.com) {0}';
    const stack = ['file://host/%:1', '\ud800|<>.c:1'];
    const [{ message }] = sarifOf([
      alloc(),
      read('gpu'),
      write('host', {}, { label, stack }),
    ]).results;
    expect(message.text).toContain('\\[click\\](https://example.com) {{0}}');
  });

  test.each([[[]], [[alloc(), write('host')]]])('does not pass %j for a clean run', (events) => {
    expect(sarifOf(events)).toMatchObject({
      results: [],
      invocations: [{ executionSuccessful: false }],
    });
  });
});

test('the trace in the docs is clean, and races without its wait', () => {
  const page = readFileSync(`${root}docs/traces.md`, 'utf8');
  const [, trace] = /```jsonl\n(.*?)```/s.exec(page);
  expect(check([], trace).status).toBe(0);
  expect(check([], trace.replace(/.*"wait".*\n/, '')).stderr).toContain(
    'write-after-read on staging',
  );
});

test('a Node program writes a trace, and reports through run', () => {
  const program = [process.execPath, `${root}test/support/programs/racy.mjs`];
  const live = execute(program[0], program.slice(1), {
    SANITIZE: '1',
    HOSTFENCE_OPTIONS: `trace=${file('node.jsonl')}:report=${file('node.json')}`,
  });
  const { findings } = JSON.parse(readFileSync(file('node.json'), 'utf8'));
  expect([live.status, findings.length]).toEqual([66, 1]);
  expect(JSON.parse(check([file('node.jsonl'), '--json']).stdout).findings).toEqual(findings);

  expect(hostfence(['run', '--sarif', file('node.sarif'), '--', ...program]).status).toBe(66);
  const [{ locations }] = readSarif(file('node.sarif')).results;
  expect(placeOf(locations[0])).toBe('test/support/programs/racy.mjs:10');
  expect(hostfence(['run', '--', ...program, 'clean'])).toMatchObject({ status: 0, stdout: '1\n' });
});

test('with a baseline, only a new group fails a trace', () => {
  expect(check(['racy', '--report', 'known.json']).status).toBe(66);
  expect(check(['racy', '--baseline', 'known.json'])).toMatchObject({
    status: 0,
    stderr: expect.stringContaining('in the baseline'),
  });
  expect(check(['hostRacy', '--baseline', 'known.json'])).toMatchObject({
    status: 66,
    stderr: expect.stringContaining('of the baseline is gone'),
  });
});
