// Reading traces. test/cli/check.extra.test.ts has the command.
import { describe, expect, test } from 'vitest';
import { alloc, checkTrace, jsonLines, overwrite, read, write } from '../support/traces.js';

const racy = jsonLines(overwrite());
const kindsOf = async (trace) => (await checkTrace(trace)).findings.map(({ kind }) => kind);
const war = ['write-after-read'];

test('a finding has both sides, with their lines and stacks', async () => {
  const { findings, texts, stats } = await checkTrace(racy);
  expect(findings).toMatchObject([
    {
      ...{ kind: 'write-after-read', buffer: 'p', offset: 0, size: 8, count: 1, trace: 't' },
      earlier: { on: 'gpu', access: 'read', label: 'tokens', line: 2, submit: 1 },
      later: { on: 'host', access: 'write', label: 'next', line: 3, waitedFor: 0 },
    },
  ]);
  expect(texts[0]).toMatch(/on the host, at trace line 3:\n +#0 Tokenizer.fill[\s\S]*#0 upload at/);
  expect(stats.submits).toBe(1);
  expect(await kindsOf(overwrite({ op: 'sync' }))).toEqual([]);
});

test.each([
  ['CRLF', racy.replaceAll('\n', '\r\n')],
  ['bare carriage returns', racy.replaceAll('\n', '\r')],
  ['a byte-order mark', `\ufeff${racy}`],
  ['no final newline', racy.trimEnd()],
  ['blank lines at the end', `${racy}\n \t\r\n  `],
  ['indentation', racy.replaceAll(/^\{/gm, '  {')],
  ['another case', racy.replaceAll('"access"', '"Access"').replace('"host"', '"HOST"')],
  [
    'nulls and unknown fields',
    racy.replaceAll('"op"', '"offset":null,"guard":null,"time":[{}],"op"'),
  ],
  [
    'one byte at a time',
    [...Buffer.from(`\ufeff${racy.replaceAll('\n', '\r\n')}`)].map((byte) => Uint8Array.of(byte)),
  ],
])('with %s it reads as the clean trace does', async (_, trace) => {
  expect(await checkTrace(trace)).toEqual(await checkTrace(racy));
});

test('blank lines and a header count as lines, and not as events', async () => {
  const { events, findings } = await checkTrace(`\n{"op":"header","version":1}\n\n${racy}`);
  expect([events, findings[0].later.line]).toEqual([3, 6]);
});

test('a cut anywhere in the last line leaves the lines before it checked', async () => {
  const last = Buffer.from(
    JSON.stringify(
      read('gpu', { offset: 12 }, { label: 'é\u0001"', raw: false, x: [1.5e30, null] }),
    ),
  );
  for (let length = 1; length < last.length; length++) {
    const result = await checkTrace([Buffer.from(racy), last.subarray(0, length)]);
    expect([length, result.cutAt, result.findings.length]).toEqual([length, 4, 1]);
  }
});

describe('order', () => {
  const record = (event, on = 'gpu') => ({ op: 'record', event, on });
  const wait = (event) => ({ op: 'wait', event, on: 'host' });

  test.each([
    ['a wait for a record', [record('e'), wait('e')], []],
    ['numbers as names', [record(7), wait('7')], []],
    ['a wait before the record', [wait('e'), record('e')], war],
    ['an event recorded again elsewhere', [record('e'), record('e', 'other'), wait('e')], war],
    ['an event recorded again on the host', [record('e'), record('e', 'host'), wait('e')], war],
    ['a sync of its stream', [{ op: 'sync', stream: 'gpu', on: 'host' }], []],
    [
      'a sync of another stream, or of the host',
      ['other', 'host'].map((stream) => ({ op: 'sync', stream })),
      war,
    ],
    [
      'a pending event among thousands',
      [record('e'), ...Array.from({ length: 3000 }, (_, i) => record(i, 'idle')), wait('e')],
      [],
    ],
  ])('%s', async (_, between, kinds) => {
    expect(await kindsOf(overwrite(...between))).toEqual(kinds);
  });
});

test('a freed name is a use after free until alloc reuses it', async () => {
  const free = { op: 'free', buffer: 'p' };
  expect(await kindsOf([alloc(), read('gpu'), free, read('gpu')])).toEqual([
    'free-in-flight',
    'use-after-free',
  ]);
  expect(await kindsOf([alloc(), free, alloc('p', 128), read('gpu', { offset: 100 })])).toEqual([]);
});

test('strides are exact up to the limit, and approximate past it', async () => {
  const columns = (count, offset) => [
    alloc('p', 2 ** 40),
    write('a', { size: 4, stride: 8, count }),
    write('b', { offset, size: 4, stride: 8, count }),
  ];
  expect(await kindsOf(columns(2 ** 20, 4))).toEqual([]);
  expect((await checkTrace(columns(1000, 3))).findings).toMatchObject([
    { offset: 3, approximate: false },
  ]);
  expect((await checkTrace(columns(2 ** 20 + 1, 4))).findings).toMatchObject([
    { approximate: true },
  ]);
  const empty = [{ size: 0, offset: 999 }, { size: 8, stride: 999, count: 0 }, { offset: 64 }];
  expect(
    await kindsOf([alloc(), write('gpu'), ...empty.map((range) => write('host', range))]),
  ).toEqual([]);
});

test('one bug hit 10,000 times is one finding, and 10,000 bugs end the reading', async () => {
  const repeated = (label) => [
    alloc(),
    read('gpu'),
    ...Array.from({ length: 10_001 }, (_, i) => write('host', {}, { label: label(i) })),
  ];
  expect(await checkTrace(repeated(() => 'same'))).toMatchObject({
    isFull: false,
    findings: [{ count: 10_001 }],
  });
  const { isFull, findings } = await checkTrace(repeated(String));
  expect([isFull, findings.length]).toEqual([true, 10_000]);
});

test.each([
  [/expected one JSON object on each line/, '{"op":"sync"'],
  [/expected one JSON object on each line/, '{"op":"sync"}{"op":"sync"}'],
  [/an event must be a JSON object/, '[]'],
  [/nested over 1000 levels/, `{"op":"sync","x":${'['.repeat(1000)}${']'.repeat(1000)}}`],
  [/"op" is missing/, {}],
  [/unknown op 'launch'/, { op: 'launch' }],
  [/traces of versions 1 and 2, not 3/, { op: 'header', version: 3 }],
  [/a header must come first/, { op: 'header', version: 1 }],
  [/unknown buffer 'q'/, read('gpu', { buffer: 'q' })],
  [/unknown buffer '__proto__'/, { op: 'free', buffer: '__proto__' }],
  [/'p' is allocated again without a free/, alloc()],
  [/bytes \[60, 68\) are outside buffer 'p' of 64 bytes/, read('gpu', { offset: 60, size: 8 })],
  [/bytes \[65, 65\) are outside/, read('gpu', { offset: 65 })],
  [/bytes \[0, 68\) are outside/, read('gpu', { size: 4, stride: 32, count: 3 })],
  [/"offset" must be a whole number of at least 0, not -1/, read('gpu', { offset: -1 })],
  [/"size" must be a whole number .* not '8'/, read('gpu', { size: '8' })],
  [/"size" must be below 2\^53/, alloc('q', 2 ** 64)],
  [/"count" is missing/, read('gpu', { size: 1, stride: 2 })],
  [/"size" is missing/, read('gpu', { stride: 2, count: 2 })],
  [/over 4294967296 pieces/, read('gpu', { size: 1, stride: 0, count: 2 ** 40 })],
  [/over 4 strides/, read('gpu', { size: 1, strides: Array(5).fill({ stride: 1, count: 1 }) })],
  [/"on" is missing/, read(undefined)],
  [/"on" must be a string or a whole number below 2\^53/, read(2 ** 60)],
  [/"reads" must be a list/, { op: 'access', on: 'gpu', reads: { buffer: 'p' } }],
  [/'Writes' must be spelt "writes"/, { op: 'access', on: 'gpu', Writes: [] }],
  [/a frame of "stack" must be a string/, read('gpu', {}, { stack: [1] })],
  [/"order" must have an r for each read/, read('gpu', {}, { order: 'w' })],
  [/names its stream in "stream"/, { op: 'sync', on: 'gpu' }],
  [/'read' must be spelt "reads"/, { op: 'access', on: 'gpu', read: [{ buffer: 'p' }] }],
  [/'write' must be spelt "writes"/, read('gpu', {}, { write: { buffer: 'p' } })],
  [/'wirtes' must be spelt "writes"/, read('gpu', {}, { wirtes: [{ buffer: 'p' }] })],
  [/'Reads' must be spelt "reads"/, read('gpu', {}, { Reads: [{ buffer: 'p' }] })],
  [/'read_ranges' must be spelt "reads"/, write('gpu', {}, { read_ranges: [{ buffer: 'p' }] })],
  [/"buffer" is not a field of an access/, { op: 'access', on: 'gpu', buffer: 'p', size: 8 }],
  [/"offset" is not a field of an access/, { op: 'access', on: 'gpu', offset: 0, size: 8 }],
  [/"ranges" is not a field of an access/, { op: 'access', on: 'gpu', ranges: [] }],
  [/"event" is not a field of a sync/, { op: 'sync', event: 'e' }],
  [/"event" is not a field of a sync/, { op: 'sync', stream: 'gpu', event: 0 }],
  [/'streams' must be spelt "stream"/, { op: 'sync', streams: ['gpu'] }],
  [/'stream_id' must be spelt "stream"/, { op: 'sync', stream_id: 1 }],
  [/'steam' must be spelt "stream"/, { op: 'sync', steam: 'gpu' }],
  [/'ofset' must be spelt "offset"/, read('gpu', { ofset: 8, size: 8 })],
  [/'start' must be spelt "offset"/, read('gpu', { start: 8, size: 8 })],
  [/'strids' must be spelt "strides"/, read('gpu', { size: 1, strids: [{ stride: 2, count: 2 }] })],
])('bad input is refused with its line and cause: %s', async (cause, event) => {
  const line = typeof event === 'string' ? `${event}\n` : jsonLines([event]);
  const error = await checkTrace(`${jsonLines([alloc()])}\n${line}`).catch((thrown) => thrown);
  expect(error).toMatchObject({ name: 'TraceError', message: expect.stringMatching(/^t:3: /) });
  expect(error.message).toMatch(cause);
});

test("a writer's own fields are ignored, even if their names are near ours", async () => {
  const own = { ready: true, heads: [32], threads: 8, writer: 'me', size: 64, read: null };
  const events = (...between) => [
    alloc(),
    read('gpu', { length: 64, start: 1.5 }, own),
    { op: 'sync', stream: 'other', stream_name: 'Other', event: null },
    ...between,
    write('host', { offset: 0, size: 8, begin: 0 }),
  ];
  expect(await kindsOf(events())).toEqual(war);
  expect(await kindsOf(events({ op: 'sync', thread: 3 }))).toEqual([]);
});

test.each([
  ['as Python gives them', (entries) => entries],
  ['reversed', (entries) => entries.toReversed()],
])("the entries of Python's format_stack(), %s, get one line each", async (_, order) => {
  const stack = order([
    '  File "run.py", line 9, in <module>\n    step()\n    ~~~~^^\n',
    '  [Previous line repeated 3 more times]\n',
    '  File "<stdin>", line 2, in step\n',
    '  File "run.py", line 6, in fill\r\n    x = y\r\n',
  ]);
  const { findings, texts } = await checkTrace([
    alloc(),
    read('gpu'),
    write('host', {}, { stack }),
  ]);
  expect(findings[0].later.stack).toEqual([
    'File "run.py", line 6, in fill: x = y',
    'File "<stdin>", line 2, in step',
    '[Previous line repeated 3 more times]',
    'File "run.py", line 9, in <module>: step()',
  ]);
  expect(texts[0]).not.toContain('\\x0');
});

test("a finding has a stack's innermost 1,000 frames", async () => {
  const stack = Array.from({ length: 1500 }, (_, i) => `f${i}`);
  const { findings } = await checkTrace([alloc(), read('gpu'), write('host', {}, { stack })]);
  expect(findings[0].later.stack).toEqual(stack.slice(0, 1000));
});

test('a last line that is wrong, and not just short, is no cut', async () => {
  await expect(checkTrace(`${racy}{"op":sync}`)).rejects.toThrow(/^t:4: expected one JSON/);
});

test.each(['\ufeff', ''])('UTF-16 is refused by name', async (mark) => {
  await expect(checkTrace([Buffer.from(mark + racy, 'utf16le')])).rejects.toThrow(/t:1: .*UTF-16/);
});

test('a line that never ends, and too many streams, are refused', async () => {
  const megabyte = Buffer.alloc(2 ** 20, 'x');
  await expect(checkTrace(Array(10_000).fill(megabyte))).rejects.toThrow(/t:1: the line is over/);
  const streams = (count, event) => [
    alloc(),
    ...Array.from({ length: count }, (_, i) => event(i)).flat(),
  ];
  await expect(checkTrace(streams(4097, (i) => read(i)))).rejects.toThrow(
    /t:4098: more than 4096 streams/,
  );
  expect(await kindsOf(streams(5000, (i) => [write(i), { op: 'sync', stream: i }]))).toEqual([]);
  await expect(checkTrace(streams(65_537, (stream) => ({ op: 'sync', stream })))).rejects.toThrow(
    /t:65538: .* over 65536 streams/,
  );
});

describe('a free on a stream', () => {
  const trace = (version, ...between) => [
    { op: 'header', version },
    ...overwrite().slice(0, 2),
    ...between,
    { op: 'free', buffer: 'p', on: 'other' },
  ];
  const ordering = [
    { op: 'record', on: 'gpu', event: 'e' },
    { op: 'wait', on: 'other', event: 'e' },
  ];

  test('follows that stream’s order in version 2', async () => {
    expect((await checkTrace(trace(2))).findings).toMatchObject([
      {
        kind: 'free-in-flight',
        earlier: { on: 'gpu', access: 'read' },
        later: { on: 'other', access: 'free' },
      },
    ]);
    expect(await kindsOf(trace(2, ...ordering))).toEqual([]);
    expect(await kindsOf([...trace(2, ...ordering), overwrite()[1]])).toEqual(['use-after-free']);
  });

  test('is still the host’s in version 1', async () => {
    expect((await checkTrace(trace(1, ...ordering))).findings).toMatchObject([
      { kind: 'free-in-flight', later: { on: 'host' } },
    ]);
  });
});
