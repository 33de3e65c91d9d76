// Each mutant breaks one rule, by edits of `[file in native, text, replacement]`. `tests` has the
// project and the files of which at least one test must then fail.

const ring = 'core/ring.cpp';
const guard = 'core/guard/guard.cpp';

export const ringTests = ['extra:capi', ['test/capi/ring.extra.test.ts']];
export const guardTests = [
  'quick:core',
  ['test/sanitize/guards.test.ts', 'test/property/guards.test.ts'],
];

export const runtimeTests = [
  'extra:core',
  [
    'test/runtime/ring.extra.test.ts',
    'test/runtime/host-functions.extra.test.ts',
    'test/property/runtime.extra.test.ts',
  ],
];

const mutant =
  (tests) =>
  (rule, ...edit) => ({ rule, edits: [edit], tests });
const [ofRing, ofGuard, ofRuntime] = [ringTests, guardTests, runtimeTests].map(mutant);

export const nativeMutants = [
  ofRing('a slot is refilled only after its fence', ring, '      settle(slot);\n', ''),
  ofRing(
    'a slot is freed only after its fence',
    ring,
    '  settle(slot);\n  slots_.release',
    '  slots_.release',
  ),
  ofRing(
    'the ring stays put while nothing is pending',
    ring,
    'slots_.isPending(current_) ? current_ + 1 : current_',
    'current_ + 1',
  ),
  ofRing(
    'the ring moves on from a pending slot',
    ring,
    'slots_.isPending(current_) ? current_ + 1 : current_',
    'current_',
  ),
  ofRing(
    'the slots together stay within the cap',
    ring,
    'cap - std::min(cap, total_ - sizes_[slot])',
    'cap',
  ),
  ofGuard(
    'a page with a pending read traps writes',
    guard,
    'reads.roundedOut(pageSize())',
    'RangeSet()',
  ),
  ofGuard(
    'a page with a pending write traps reads',
    guard,
    'writes.roundedOut(pageSize())',
    'RangeSet()',
  ),
  ofGuard(
    'bytes that the device writes are not compared',
    guard,
    '(trapped - stepped_) - writes',
    '(trapped - stepped_)',
  ),
  ofGuard(
    'work that is waited for is no longer guarded',
    guard,
    'pending_.retire(stream, tick);',
    '',
  ),
  ofGuard('a freed buffer traps every access', guard, '    isFreed_ = true;\n', ''),
  ofGuard('an opened page is trapped again', guard, 'open_ = stepped_ = excused_ = {};', ''),
  ofRuntime(
    'a blocking stream follows the legacy one',
    'attach/runtime/model/streams.cpp',
    '    stream.follow(legacy.tail(), call.site());',
    ';',
  ),
  ofRuntime(
    'a source that the device may write is not staged',
    'attach/runtime/model/memory.cpp',
    'writer.stream->isPending(writer.tick);',
    'false;',
  ),
];
