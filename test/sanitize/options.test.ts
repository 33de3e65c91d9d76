import { afterEach, expect, test, vi } from 'vitest';
import { Scheduler, UsageError } from '../../src/index.js';
import { resolveOptions } from '../../src/sanitize/options.js';
import { uncheckedDevice } from '../support/devices.js';

afterEach(() => vi.unstubAllEnvs());

function optionsUnder(env) {
  for (const [name, value] of Object.entries(env)) vi.stubEnv(name, value);
  return resolveOptions();
}

test.each([
  [{}, undefined],
  [{ SANITIZE: '1' }, true],
  [{ SANITIZE: 'True\r' }, true],
  [{ GGML_SCHED_SANITIZE: '1' }, true],
  [{ SANITIZE: 'address', GGML_SCHED_SANITIZE: '1' }, true],
  ...['0', 'false', 'OFF', ''].map((value) => [{ SANITIZE: value }, false]),
  [{ SANITIZE: '1', HOSTFENCE_OPTIONS: 'sanitize=0' }, false],
])('%j sets checking to %s, with no notice', (env, sanitize) => {
  const options = optionsUnder(env);
  expect([options.sanitize, options.notice]).toEqual([sanitize, '']);
});

test.each([
  ['timing=random:42:ring_depth=3', { timing: 'random:42', ringDepth: 3 }],
  ['report="a:b.json":keep_going=on', { report: 'a:b.json', keepGoing: true }],
  [
    'report=C:\\a b\\r.json:trace=\\\\?\\D:/t:ring_depth=3',
    { report: 'C:\\a b\\r.json', trace: '\\\\?\\D:/t', ringDepth: 3 },
  ],
  [' Inputs = SYNC ::ring_cap=2k:\r\n', { inputs: 'sync', ringCap: 2048 }],
  ['guard=none:guard=compare', { guard: 'compare' }],
  ['', { guard: 'trap', timing: 'late', ringDepth: 2, ringCap: 2 ** 28, keepGoing: false }],
])('HOSTFENCE_OPTIONS=%j', (text, expected) => {
  expect(optionsUnder({ HOSTFENCE_OPTIONS: text })).toMatchObject(expected);
});

test.each([
  ['keepgoing=1', /unknown option 'keepgoing'; the options are .*keep_going/],
  ['keep_going', /expected key=value, not 'keep_going'/],
  ['keep_going=2', /keep_going must be 0 or 1, not '2'/],
  ['ring_depth=65', /ring_depth must be 1 to 64/],
  ['ring_cap=-1', /ring_cap must be bytes/],
  ['ring_cap=99999999999G', /ring_cap must be bytes/],
  ['timing=random:', /timing must be late, threaded or random:SEED/],
  ['report="open', /unclosed quote in report/],
])('HOSTFENCE_OPTIONS=%j is refused', (text, cause) => {
  const resolve = () => optionsUnder({ HOSTFENCE_OPTIONS: text });
  expect(resolve).toThrow(UsageError);
  expect(resolve).toThrow(new RegExp(`^HOSTFENCE_OPTIONS: ${cause.source}`));
});

test('the environment gives a scheduler its defaults, and code overrides them', () => {
  vi.stubEnv('HOSTFENCE_OPTIONS', 'inputs=copy');
  const device = uncheckedDevice();
  expect(new Scheduler(device).inputs).toBe('copy');
  expect(new Scheduler(device, { inputs: 'sync' }).inputs).toBe('sync');
});
