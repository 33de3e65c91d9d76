// What each race of programs/races.c is, and what its twins print.
const upload = { on: 'first', access: 'read', label: 'source', op: 'copy' };
const store = { on: 'host', access: 'write' };
const overwritten = (buffer, guard, raw = true) => ({
  kind: 'write-after-read',
  ...{ buffer, guard, raw, earlier: upload, later: store },
});

export const races = {
  declaredStore: { right: 1, wrong: 2, finding: overwritten('pinned', 'trap', false) },
  trappedStore: { right: 1, wrong: 2, finding: overwritten('pinned', 'trap') },
  comparedStore: { right: 1, wrong: 2, finding: overwritten('plain', 'compare') },
  storeBeforeExit: { right: 0, finding: overwritten('plain', 'compare') },
  failedPoll: { right: 1, wrong: 2, finding: overwritten('pinned', 'trap') },
  closedStream: { right: 1, wrong: 2, finding: overwritten('pinned', 'trap') },
  outputThread: { right: 1, wrong: 2, finding: overwritten('pinned', 'trap') },
  repeatedStore: { right: 100, wrong: 101, finding: overwritten('pinned', 'trap') },
  trappedLoad: {
    right: 0,
    wrong: 1,
    finding: {
      kind: 'read-after-write',
      earlier: { on: 'first', access: 'write' },
      later: { on: 'host', access: 'read' },
    },
  },
  twoStreams: {
    right: 1,
    wrong: 0,
    finding: {
      kind: 'read-after-write',
      earlier: { on: 'first', label: 'target' },
      later: { on: 'second', label: 'source' },
    },
  },
  earlyFree: {
    right: 1,
    finding: { kind: 'free-in-flight', earlier: upload, later: { on: 'host', access: 'free' } },
  },
  lateUse: {
    right: 1,
    finding: { kind: 'use-after-free', earlier: { on: 'host', access: 'free' }, later: upload },
  },
  kernelInPlace: {
    right: 5,
    wrong: 10,
    finding: {
      kind: 'write-after-write',
      earlier: { on: 'first', label: 'doubled' },
      later: store,
    },
  },
  columnsOfHandle: {
    right: 0,
    finding: {
      ...{ kind: 'write-after-write', buffer: 'matrix', offset: 8, size: 2244 },
      earlier: { on: 'first', op: 'fill' },
      later: { on: 'second', op: 'fill' },
    },
  },
};
