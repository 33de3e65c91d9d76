// With checking on, a race-free program behaves as it does with checking off.
import { readFileSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { execute, hostfence } from '../support/processes.js';
import { onlyLinked, overwritesChunk, readsChunk, underRun } from './attached.js';
import { compile, file } from './library.js';

const guest = compile('guest.c', 'shared');
const systemCalls = compile('system_calls.c', 'shared');
const inScratch = { cwd: file('.') };
const behaviour = ({ status, signal, stdout }) => ({ status, signal, stdout });
const gives = (stdout, status = 0) => ({ status, signal: null, stdout });
const crashes = (stdout) => ({ status: null, signal: 'SIGSEGV', stdout });
const from = (name) => ({ stack: expect.arrayContaining([expect.stringMatching(`^${name} `)]) });
const stored = 'stored 1\n';
const recovered = `${'recovered\n'.repeat(3)}${stored}`;
const [anywhere, preloaded] = [[underRun, onlyLinked], [underRun]];

describe.each([
  ['storeAfterNeighbour', anywhere, gives(stored)],
  ['loadAfterNeighbour', anywhere, gives('loaded 0\n'), readsChunk(from('load'))],
  ['smallSignalStack', anywhere, gives(`${stored}handled\n`, 7)],
  ['earlierLongjmp', anywhere, gives(recovered)],
  ['laterLongjmp', anywhere, gives(recovered)],
  ['resetHandler', anywhere, crashes(`${stored}noted\n`)],
  ['noHandler', anywhere, crashes(stored)],
  ['closesDescriptors', anywhere, gives(stored)],
  ['blockedSignals', preloaded, gives(`${stored}SIGINT blocked: 1\n`)],
  ['handlerThatBlocksAll', preloaded, gives(stored)],
  ['laterHandler', preloaded, gives(`default before: 1\nown now: 1\n${stored}handled\n`, 7)],
])('%s', (name, ways, unchecked, race = overwritesChunk(from('store'))) => {
  test('behaves as it does unchecked', () => {
    expect(behaviour(execute(guest, [name, 'clean'], {}, inScratch))).toEqual(unchecked);
    for (const run of ways) {
      expect(run([guest, name, 'clean'], inScratch)).toMatchObject({ ...unchecked, findings: [] });
    }
  });

  test('has its race found', () => {
    for (const run of ways) {
      expect(run([guest, name, 'racy'], inScratch)).toMatchObject({
        status: 66,
        findings: [{ ...race, raw: true, guard: 'trap' }],
      });
    }
  });
});

test('a program that closes its descriptors keeps its own file, and its trace is whole', () => {
  rmSync(file('own.txt'), { force: true });
  const flags = ['--trace', file('daemon.jsonl')];
  underRun([guest, 'closesDescriptors', 'racy'], { flags, ...inScratch });
  expect(readFileSync(file('own.txt'), 'utf8')).toBe('own line\n');
  const { stdout } = hostfence(['check', '--json', file('daemon.jsonl')]);
  expect(JSON.parse(stdout).findings).toMatchObject([overwritesChunk()]);
});

test.each(anywhere)('children that are forked while a thread is busy all finish: %o', (run) => {
  const line = (passed) => `${passed} children passed, and the parent has 0\n`;
  expect(run([guest, 'forkWhileBusy', 'clean'])).toMatchObject({ status: 0, stdout: line(40) });
  const { stdout, stderr } = run([guest, 'forkWhileBusy', 'racy']);
  expect(stdout).toBe(line(39));
  for (const part of ['write-after-read on staging', "read of 'chunk'", 'raw write on the host'])
    expect(stderr).toContain(part);
});

test.each([
  ['late', /^child: abc$/m],
  // The copy may be under way at the fork.
  ['threaded', /^child: (abc$|.*the process forked while this stream's work was running)/m],
])('a forked child and a virtual device with timing=%s', (timing, child) => {
  const env = { HOSTFENCE_OPTIONS: `timing=${timing}` };
  const { stdout } = execute(guest, ['forkWithVirtualDevice', 'clean'], env);
  expect(stdout).toMatch(child);
  expect(stdout).toMatch(/\nstatus 0\nparent: abc\n$/);
});

test.each([
  ['byRead', overwritesChunk({ call: 'read' })],
  ['byPread', overwritesChunk({ call: 'pread' })],
  ['byReadv', overwritesChunk({ call: 'readv' })],
  ['byRecv', overwritesChunk({ call: 'recv' })],
  ['byFread', overwritesChunk({ call: 'fread' })],
  ['shortRead', { ...overwritesChunk({ call: 'read' }), offset: 4, size: 1 }],
  ['byWrite', readsChunk({ call: 'write' })],
])('%s is an access like any other', (name, race) => {
  expect(underRun([systemCalls, name, 'clean'])).toMatchObject({
    ...gives('5 token\n'),
    findings: [],
  });
  expect(underRun([systemCalls, name, 'racy'])).toMatchObject({ status: 66, findings: [race] });
});
