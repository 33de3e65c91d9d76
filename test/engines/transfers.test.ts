// Each program is described in programs/transfers.c.
import { describe, expect, test } from 'vitest';
import { compileAgainstEngine, passes, underHostfence } from './engine.js';

const program = compileAgainstEngine('transfers', 'transfers');

function run(name, twin, HOSTFENCE_OPTIONS = '') {
  return underHostfence(['--virtual-devices', '2'], [program, name, twin], { HOSTFENCE_OPTIONS });
}

const side = (on, access, call, label) => ({
  on,
  access,
  ...(call && { call: `ggml_backend_${call}` }),
  ...(label && { label }),
});
const race = (kind, earlier, later) => ({ kind, earlier, later });
const overwrites = (earlier, later) => race('write-after-read', earlier, later);
const readsEarly = (earlier, later) => race('read-after-write', earlier, later);
const addReads = (label) => side('Virtual0', 'read', 'graph_compute_async', label);
const addWrites = side('Virtual0', 'write', 'graph_compute_async');
const download = (label) => side('Virtual0', 'write', 'tensor_get_async', `host copy of ${label}`);
const host = (access, call, label) => side('host', access, call, label);
const onTarget = 'virtual_copies=target';

describe.each([
  ['blockingSet', '', 5, 1, overwrites(addReads('term'), host('write', 'tensor_set'))],
  ['blockingGet', '', 0, 1, readsEarly(addWrites, host('read', 'tensor_get'))],
  ['blockingCopy', '', 0, 1, readsEarly(addWrites, host('read', 'tensor_get', 'total'))],
  ['memsetTensor', '', 0, 1, overwrites(addReads('term'), host('write', 'tensor_memset'))],
  ['clearDevice', '', 0, 1, overwrites(addReads('term'), host('write', 'buffer_clear'))],
  ['clearHost', '', 0, 1, overwrites(addReads('input'), host('write', 'buffer_clear'))],
  [
    'getIntoSource',
    '',
    7,
    1,
    overwrites(
      side('Virtual0', 'read', 'tensor_set_async'),
      host('write', 'tensor_get', 'host copy of other'),
    ),
  ],
  [
    'setFromDownload',
    '',
    0,
    1,
    readsEarly(download('one'), host('read', 'tensor_set', 'host copy of total')),
  ],
  [
    'readDownload',
    '',
    0,
    1,
    { ...readsEarly(download('one'), host('read')), raw: true, guard: 'trap' },
  ],
  [
    'getUnderUpload',
    '',
    0,
    1,
    readsEarly(side('Virtual0', 'write', 'tensor_set_async'), host('read', 'tensor_get')),
  ],
  [
    'manyUploads',
    '',
    12_000,
    3333,
    { ...overwrites(side('Virtual0', 'read', 'tensor_set_async'), host('write')), raw: true },
  ],
  [
    'uploadsAndInputs',
    '',
    8000,
    2222,
    { ...overwrites(side('Virtual0', 'read'), host('write')), raw: true },
  ],
  [
    'uploadToHost',
    '',
    0,
    1,
    { ...readsEarly(side('Virtual0', 'write', 'tensor_set_async'), host('read')), raw: true },
  ],
  [
    'downloadFromHost',
    '',
    2,
    1,
    { ...overwrites(side('Virtual0', 'read', 'tensor_get_async'), host('write')), raw: true },
  ],
  [
    'copySource',
    '',
    5,
    1,
    overwrites(side('Virtual0', 'read', 'tensor_copy_async'), host('write', 'tensor_set')),
  ],
  [
    'copySource',
    onTarget,
    5,
    1,
    overwrites(side('Virtual1', 'read', 'tensor_copy_async'), host('write', 'tensor_set')),
  ],
  [
    'copyTarget',
    '',
    5,
    1,
    overwrites(side('Virtual1', 'read'), side('Virtual0', 'write', 'tensor_copy_async')),
  ],
  [
    'copyFromHost',
    onTarget,
    5,
    1,
    { ...overwrites(side('Virtual0', 'read', 'tensor_copy_async'), host('write')), raw: true },
  ],
  [
    'freeDownloadTarget',
    '',
    0,
    0,
    race('free-in-flight', download('logits'), host('free', 'buffer_free')),
  ],
  [
    'ownBackend',
    '',
    1,
    1,
    readsEarly(side('CPU', 'write', 'tensor_set_async'), host('read', 'tensor_get')),
  ],
  ['freeBackend', '', 1, 1, race('free-in-flight', addReads('the backend'), host('free', 'free'))],
])('%s %s', (name, options, unchecked, right, finding) => {
  test(`gives ${unchecked} unchecked, and stops at a ${finding.kind} checked`, () => {
    expect(run(name, 'racy', `${options}:sanitize=0`)).toMatchObject(passes(unchecked));
    expect(run(name, 'racy', options)).toMatchObject({
      status: 66,
      stdout: '',
      findings: [finding],
    });
  });

  test(`has a clean twin that gives ${right}`, () => {
    expect(run(name, 'clean', options)).toMatchObject(passes(right));
  });
});

test.each([
  ['copyTarget', onTarget],
  ['copyFromHost', ''],
  ['uploadOfDownload', ''],
])('%s with options %j is no race, because one stream orders its copies', (name, options) => {
  expect(run(name, 'racy', options)).toMatchObject(passes(1));
});

test('the ring is advised only for a race that it would mend, and only while it is off', () => {
  const advisesRing = (name, options) => {
    const { status, stderr } = run(name, 'racy', options);
    expect([status, stderr]).toEqual([66, expect.stringContaining('Fix: ')]);
    return stderr.includes("the 'ring' input policy");
  };
  expect(advisesRing('clearHost')).toBe(true);
  expect(advisesRing('clearDevice')).toBe(false);
  expect(advisesRing('blockingSet', 'inputs=ring')).toBe(false);
});

describe('the ring stages pinned uploads', () => {
  const uploading = (options) => run('manyUploads', 'racy', `inputs=ring:${options}`);
  const right = passes(3 * 1111);

  test('small ones share a slot, so the host waits only at the end', () => {
    expect(uploading('')).toMatchObject({
      ...right,
      stats: { waits: 1, ringBytes: 2 ** 20 },
      backends: [{ graphsAhead: 11, fallbacks: [] }],
    });
  });

  test('a full slot is refilled only after its fence', () => {
    // Each slot has room for two uploads, so the last four of six fillings have to wait.
    expect(uploading('ring_cap=2K')).toMatchObject({
      ...right,
      stats: { waits: 4 + 1, ringBytes: 1024 },
      backends: [{ fallbacks: [] }],
    });
  });

  test('with no room it waits after each, and counts that', () => {
    expect(uploading('ring_cap=3')).toMatchObject({
      ...right,
      backends: [{ fallbacks: [{ reason: 'over-cap', count: 12 }] }],
    });
  });

  test.each([
    ['uploadOfDownload', 'pending-download'],
    ['uploadToHost', 'host-tensor'],
    ['downloadFromHost', 'host-tensor'],
  ])('%s cannot use a slot, so it waits', (name, reason) => {
    expect(run(name, 'racy', 'inputs=ring')).toMatchObject({
      ...passes(1),
      backends: [{ fallbacks: [{ reason, count: 1 }] }],
    });
  });

  test('uploads and graphs share one cap, and take it from each other', () => {
    const { stats, ...result } = run('uploadsAndInputs', 'racy', 'inputs=ring:ring_cap=300');
    expect(result).toMatchObject(passes(2 * 1111));
    expect(stats.ringBytes).toBe(260);
  });
});

test('an operand that cannot be checked leaves the others checked, and the run incomplete', () => {
  const stray = compileAgainstEngine('stray', 'stray');
  const run = (name, twin) => underHostfence([], [stray, name, twin]);
  expect(run('strayOperand', 'racy')).toMatchObject({
    status: 66,
    findings: [overwrites(addReads('input'), host('write'))],
  });
  expect(run('strayOperand', 'clean')).toMatchObject({
    ...{ status: 69, stdout: '2\n', findings: [] },
    dropped: [
      {
        call: 'ggml_backend_graph_compute_async',
        cause: 'stray is not within its buffer',
      },
    ],
  });
});
