import { describe, expect, test } from 'vitest';
import { runCalls, vendors } from './calls.js';
import { start } from './rules.js';

const both = vendors.flatMap((vendor) => [
  [vendor, []],
  [vendor, ['--check-runtime']],
]);

describe.each(both)('%s %j', (vendor, more) => {
  const run = (script, options) =>
    runCalls(vendor, `${start}; ${script}`, { options, flags: [`--virtual-${vendor}`, ...more] });
  const showTwo = 'syncDevice; copy -1 4 0 2 0 8; print 4 0; print 4 4';
  const refillInOrder = 'copy 1 2 0 0 0 4; increment 1 0 0; copy 1 2 4 0 0 4';

  test.each(['timing=late', 'timing=threaded', 'timing=random:2', 'inputs=ring'])(
    'one may refill a source between two uploads, with %s',
    (options) => {
      expect(run(`${refillInOrder}; ${showTwo}`, options)).toMatchObject({
        status: 0,
        printed: '1 2',
        findings: [],
      });
    },
  );

  test('so may one in a graph, at each launch', () => {
    expect(run(`capture 1; ${refillInOrder}; end 1; launch 1; launch 1; ${showTwo}`)).toMatchObject(
      { status: 0, printed: '2 3', findings: [] },
    );
  });

  test('its store races with another stream’s upload, unless either waits for the other', () => {
    const [upload, store] = ['copy 2 2 0 0 0 4', 'increment 1 0 0'];
    const end = `sync 1; ${showTwo}`;
    for (const racy of [`${upload}; ${store}`, `${store}; ${upload}`]) {
      expect(run(`${racy}; ${end}`)).toMatchObject({
        status: 66,
        stderr: expect.stringContaining('raw write by a host function on stream 1'),
        findings: [
          {
            kind: 'write-after-read',
            earlier: { on: 'stream 2', access: 'read' },
            later: { on: 'stream 1', access: 'write' },
          },
        ],
      });
    }
    expect(run(`${upload}; record 2 0; wait 1 0; ${store}; ${end}`)).toMatchObject({
      status: 0,
      printed: '1 0',
      findings: [],
    });
    // The order reaches the upload through a third stream.
    const through = 'record 1 0; wait 3 0; record 3 1; wait 2 1';
    expect(run(`${store}; ${through}; ${upload}; ${end}`)).toMatchObject({
      status: 0,
      printed: '2 0',
      findings: [],
    });
  });

  test('a host that waits for its signal goes on, and then follows the work before it alone', () => {
    const script = (byte, untilReturned = '') =>
      `copy 1 2 0 0 0 4; notify 1; record 1 0; copy 1 2 4 0 4 4; awaitNotice; ${untilReturned} store 0 ${byte} 2; ${showTwo}`;
    const clean = run(script(0));
    expect(clean).toMatchObject({ status: 0, printed: '1 0', findings: [] });
    if (more.length === 0) expect(clean.runtimes[0].hostFunctionsRunForIdleHost).toBe(1);
    // The compare guard cannot tell who changed a byte while the function was still running.
    expect(run(script(4, more.length > 0 ? 'poll 0;' : '')).findings).toMatchObject([
      { kind: 'write-after-read', offset: 4, earlier: { on: 'stream 1' }, later: { on: 'host' } },
    ]);
  });

  test('a pending one hides no race of a host that does not wait', () => {
    expect(run('copy 1 2 0 0 0 4; notify 1; store 0 0 2; syncDevice').findings).toMatchObject([
      { kind: 'write-after-read', earlier: { on: 'stream 1' }, later: { on: 'host' } },
    ]);
  });
});
