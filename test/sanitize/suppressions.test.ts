import { expect, test } from 'vitest';
import { openDevice, Sanitizer } from '../../src/index.js';
import { pinned } from '../support/by-hand.js';
import { scratchFolder } from '../support/processes.js';
import { checkTrace, overwrite } from '../support/traces.js';

const file = scratchFolder();
const under = (content) => checkTrace(overwrite(), { suppressions: file('rules', content) });

test.each([
  ['race:token', true],
  ['write-after-read:next', true],
  ['read-after-write:next', false],
  ['race:*', true],
  ['race:^tokens$', true],
  ['race:^token$', false],
  ['race:^okens', false],
  ['race:t*k*s$', true],
  ['race:s*k*t', false],
  ['race:tokens*s$', false],
  ['race:TOKENS', false],
  ['race:to.ens', false],
  ['race:^upload$', true],
  ['race:engine.c$', true],
  ['race:engine.c:12$', true],
  ['race:engine.c:13', false],
  ['race:^libengine.so$', true],
  ['race:^Tokenizer.fill$', true],
  ['race:^src/fill.js$', true],
  ['race:gpu', false],
])('%s suppresses: %s', async (rule, suppresses) => {
  const { findings, suppressions } = await under(rule);
  expect([findings.length, suppressions]).toEqual([
    Number(!suppresses),
    [{ rule, line: 1, hits: Number(suppresses), sentence: expect.stringContaining(rule) }],
  ]);
});

test.each([
  ['comments and blank lines', '# why\n\n  # race:next\nrace:tokens\n'],
  ['CRLF and a byte-order mark', '\ufeff# why\r\n\r\n\r\nrace:tokens\r\n'],
  ['old line ends, blanks and capitals', '\r\r\r\tRACE : tokens  '],
])('a file with %s reads as the clean one', async (_, content) => {
  expect((await under(content)).suppressions).toEqual([
    {
      rule: 'race:tokens',
      line: 4,
      hits: 1,
      sentence: 'suppression race:tokens (line 4) had 1 hit',
    },
  ]);
});

test.each([
  [/rules:2: expected kind:pattern/, '\ntokens'],
  [/rules:1: unknown kind 'deadlock'; the kinds are race, write-after-read/, 'deadlock:x'],
  [/rules:1: the pattern is empty/, 'race: '],
  [/UTF-16/, Buffer.from('race:x', 'utf16le')],
  [/larger than 1 MiB/, '#'.repeat(2 ** 20 + 1)],
])('a bad file is refused: %s', (cause, content) => expect(under(content)).rejects.toThrow(cause));

test('a missing file and a folder are refused', () => {
  expect(() => new Sanitizer({ suppressions: file('absent') })).toThrow(
    /cannot read .*absent: No such/,
  );
  expect(() => new Sanitizer({ suppressions: file('.') })).toThrow(/Is a directory/);
});

test('a suppressed access goes ahead and is counted, and another race still throws', async () => {
  const sanitizer = new Sanitizer({ suppressions: file('live', 'race:^known$\nrace:stale') });
  const device = openDevice('virtual', { sanitizer });
  const stream = device.createStream();
  const [known, other, seen] = ['known', 'other', 'seen'].map((name) =>
    pinned(device, name, [1, 1]),
  );
  stream.copy(known, seen, { size: 1 });
  stream.copy(other, seen, { size: 1, toOffset: 1 });
  known.write((bytes) => bytes.fill(2));
  known.map()[0] = 3;
  expect(() => other.write((bytes) => bytes.fill(2))).toThrow(/write of 'other'/);
  await stream.synchronize();
  expect([...seen.read()]).toEqual([3, 1]);
  expect(sanitizer.claimFindings()).toMatchObject([
    { kind: 'write-after-read', later: { label: 'other' } },
  ]);
  expect(sanitizer.report().suppressions.map(({ hits }) => hits)).toEqual([2, 0]);
});
