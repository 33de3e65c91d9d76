// The ordering rules of CUDA and HIP, each as a racy script for calls.c and the step that mends it.
// The step goes where the script has `FIX`, and otherwise `instead` goes there. `wrong` and `right`
// are what the two print when every stream is as late as it may be.

import { expect } from 'vitest';

/** Buffers 0 and 1 are pinned, 2 and 3 on the device, and 4 pageable. Stream 3 alone is blocking. */
export const start = `pinned 0; pinned 1; device 2; device 3; pageable 4; stream 1 1; stream 2 1; stream 3 0;
  event 0; event 1; store 0 0 1; store 1 0 0; fill -1 2 0 64 0; fill -1 3 0 64 0; syncDevice`;
const show = (buffer, offset = 0) => `syncDevice; copy -1 4 0 ${buffer} ${offset} 1; print 4 0`;

const side = (on, access, call) => ({
  on,
  access,
  ...(call && { call: expect.stringMatching(`${call}$`) }),
});
const race = (kind, earlier, later) => ({ kind, earlier: side(...earlier), later: side(...later) });
const legacy = 'the default stream';

const refill = (fix, more = {}, stream = 1, on = `stream ${stream}`) => ({
  script: `copy ${stream} 2 0 0 0 4; record ${stream} 0; FIX; store 0 0 2; ${show(2)}`,
  fix,
  finding: race('write-after-read', [on, 'read', 'MemcpyAsync'], ['host', 'write']),
  wrong: '2',
  right: '1',
  ringMends: true,
  ...more,
});

const onDevice = (first, fix, instead = '') => ({
  script: `fill 1 2 0 4 7; ${first}; FIX; copy 2 3 0 2 0 4; sync 2; ${show(3)}`,
  fix,
  instead,
  finding: race(
    'read-after-write',
    ['stream 1', 'write', 'MemsetAsync'],
    ['stream 2', 'read', 'MemcpyAsync'],
  ),
  wrong: '0',
  right: '7',
});

export const rules = {
  'a wait for the stream frees an upload’s source': refill('sync 1'),
  'so does a wait for an event after it': refill('syncEvent 0', { instead: 'syncEvent 1' }),
  'so does a poll, once it succeeds': refill('poll 0'),
  'so does a wait for the device, also after the stream is destroyed': refill(
    'destroy 1; syncDevice',
    { instead: 'destroy 1' },
  ),
  'a wait for another stream does not': refill('wait 2 0; sync 2', { instead: 'sync 2' }),
  'a free waits for the device, and an allocation does not': refill('free 3', {
    instead: 'device 5',
  }),
  'a free of pinned memory waits too': refill('freeHost 1'),
  'a blocking copy waits for the legacy stream and the blocking ones': refill(
    'copy -1 4 0 3 0 4',
    {},
    3,
  ),
  'and not for a non-blocking stream': refill('sync 1', { instead: 'copy -1 4 0 3 0 4' }),
  'the per-thread stream is a blocking one': refill(
    'sync 0',
    {},
    -2,
    'the default stream of thread 1',
  ),
  'a blocking stream waits for the legacy one': refill(
    'fill 3 3 0 4 0; sync 3',
    { instead: 'fill 1 3 0 4 0; sync 1' },
    0,
    legacy,
  ),
  'a blocking copy within the device is no wait': refill(
    'sync 0',
    { instead: 'copy -1 3 0 3 8 4' },
    0,
    legacy,
  ),
  'a blocking fill waits only if the memory is the host’s': refill(
    'fill -1 1 0 4 0',
    { instead: 'fill -1 3 0 4 0' },
    0,
    legacy,
  ),
  'a download into pageable memory is complete on return': refill('copy 1 4 0 3 0 4', {
    instead: 'copy 1 1 0 3 0 4',
  }),
  'an upload from pageable memory is no wait': refill('sync 1', { instead: 'copy 1 3 0 4 0 4' }),

  'a pageable source is read during the call, unless it is registered': {
    ...refill('', { instead: 'register 4' }),
    script: `FIX; store 4 8 1; copy 1 2 0 4 8 4; store 4 8 2; ${show(2)}`,
  },
  'a copy of rows reads only those rows': {
    ...refill('store 0 8 2', { instead: 'store 0 16 2', right: '0' }),
    script: `store 0 16 0; gather 1 2 0; FIX; ${show(2, 4)}`,
    finding: {
      ...race('write-after-read', ['stream 1', 'read', 'Memcpy2DAsync'], ['host', 'write']),
      offset: 16,
    },
  },
  'a graph reads its source at each launch': {
    ...refill('sync 1'),
    script: `capture 1; copy 1 2 0 0 0 4; end 1; store 0 0 5; launch 1; sync 1; store 0 0 1; launch 1; FIX; store 0 0 2; ${show(2)}`,
    finding: race('write-after-read', ['stream 1', 'read', 'GraphLaunch'], ['host', 'write']),
  },
  'a download is read only after a wait': {
    script: 'fill 1 2 0 4 7; copy 1 1 0 2 0 4; FIX; print 1 0; syncDevice',
    fix: 'sync 1',
    finding: race('read-after-write', ['stream 1', 'write', 'MemcpyAsync'], ['host', 'read']),
    wrong: '0',
    right: '7',
    needsTrap: true,
  },
  'so is managed memory': {
    script: 'managed 5; store 5 0 0; fill 1 5 0 4 7; FIX; print 5 0; syncDevice',
    fix: 'sync 1',
    finding: race('read-after-write', ['stream 1', 'write', 'MemsetAsync'], ['host', 'read']),
    wrong: '0',
    right: '7',
    needsTrap: true,
  },

  'two streams are ordered by an event': onDevice('record 1 0', 'wait 2 0'),
  'a wait binds to the recording before it': onDevice(
    'record 2 0',
    'record 1 0; wait 2 0',
    'wait 2 0; record 1 0',
  ),
  'a graph’s branches are ordered by its edges alone': {
    script: `capture 1; record 1 0; wait 2 0; fill 1 2 0 4 7; record 1 0; FIX; copy 2 3 0 2 0 4; record 2 1; wait 1 1; end 1; launch 1; ${show(3)}`,
    fix: 'wait 2 0',
    finding: race(
      'read-after-write',
      ['stream 1', 'write', 'GraphLaunch'],
      ['graph branch 1', 'read', 'GraphLaunch'],
    ),
    right: '7',
  },
  'a free on a stream follows only that stream’s work': {
    script: `pooled 5 1; fill 1 5 0 4 7; record 1 0; wait 2 0; copy 2 3 0 5 0 4; record 2 1; FIX; freeOn 5 1; ${show(3)}`,
    fix: 'wait 1 1',
    finding: race(
      'free-in-flight',
      ['stream 2', 'read', 'MemcpyAsync'],
      ['stream 1', 'free', 'FreeAsync'],
    ),
    right: '7',
  },
  'an allocation on a stream is not yet another’s': {
    script: `pooled 5 1; record 1 0; FIX; fill 2 5 0 4 7; ${show(5)}`,
    fix: 'wait 2 0',
    finding: race(
      'write-after-write',
      ['stream 1', 'write', 'MallocAsync'],
      ['stream 2', 'write', 'MemsetAsync'],
    ),
    right: '7',
  },
};

export const twinsOf = ({ script, fix, instead = '' }, before = '') =>
  [instead, fix].map((step) =>
    `${start}; ${before}; ${script.replace('FIX', step)}`.replace(/(;\s*)+/g, '; '),
  );
