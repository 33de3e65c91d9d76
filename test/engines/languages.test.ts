// The trap guard inside Python and Rust, whose runtimes have their own uses for SIGSEGV.
import { execFileSync } from 'node:child_process';
import { describe, expect, inject, test } from 'vitest';
import { onlyLinked, overwritesChunk, underRun } from '../capi/attached.js';
import { file, prefix } from '../capi/library.js';
import { execute } from '../support/processes.js';

const behaviour = ({ status, signal, stdout }) => ({ status, signal, stdout });
const found = (later) => ({ status: 66, findings: [overwritesChunk(later)] });

describe('Python', () => {
  const python = `${inject('writersPrefix')}/bin/python`;
  const args = (...words) => [
    'test/engines/programs/guest.py',
    `${prefix}/lib/libhostfence.so`,
    ...words,
  ];
  const exits = (stdout) => ({ status: 0, signal: null, stdout });

  test.each([
    ['fault_handler', exits('stored 7\nstored 7\n'), {}],
    ['blocked_thread', exits('stored 7\n'), {}],
    ['read_into', exits('read 3\n'), { call: 'read' }],
    ['forked_worker', exits('stored 7\nstored 7\n'), {}],
    ['real_crash', { status: null, signal: 'SIGSEGV', stdout: 'stored 7\n' }, {}],
  ])('%s behaves as it does unchecked, and its race is found', (name, unchecked, later) => {
    expect(behaviour(execute(python, args(name, 'clean')))).toEqual(unchecked);
    expect(underRun([python, ...args(name, 'clean')])).toMatchObject({
      ...unchecked,
      findings: [],
    });
    expect(underRun([python, ...args(name, 'racy')])).toMatchObject(found(later));
  });

  test('faulthandler still tells where a real crash was', () => {
    expect(underRun([python, ...args('real_crash', 'clean')]).stderr).toMatch(
      /Fatal Python error: Segmentation fault.* in real_crash/s,
    );
  });
});

describe.each([underRun, onlyLinked])('Rust, %o', (run) => {
  const program = file(`guest-${run.name}`);
  execFileSync('rustc', [
    ...['-g', 'test/engines/programs/guest.rs', '-o', program],
    ...['-L', `${prefix}/lib`, '-C', `link-arg=-Wl,-rpath,${prefix}/lib`],
  ]);

  test('a store beside the upload passes, and one into it is found', () => {
    expect(run([program, 'clean'])).toMatchObject({
      status: 0,
      stdout: 'stored 7\n',
      findings: [],
    });
    const stack = expect.arrayContaining([
      expect.stringMatching(/^guest::store.* at .*guest\.rs:/),
    ]);
    expect(run([program, 'racy'])).toMatchObject(found({ stack }));
  });

  test('Rust still tells of a stack overflow', () => {
    const overflowed = {
      ...{ signal: 'SIGABRT', stdout: 'stored 7\n' },
      stderr: expect.stringContaining('has overflowed its stack'),
    };
    expect(execute(program, ['clean', 'overflow'])).toMatchObject(overflowed);
    expect(run([program, 'clean', 'overflow'])).toMatchObject(overflowed);
  });
});
