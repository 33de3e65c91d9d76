import { expect, test } from 'vitest';
import { execute } from '../support/processes.js';
import { compile } from './library.js';

const manners = compile('manners.cpp');
const threads = compile('threads.c');

test.each(execute(manners, []).stdout.trim().split('\n'))('%s', (name) => {
  expect(execute(manners, [name])).toMatchObject({ status: 0, stdout: '', stderr: '' });
});

test.each(['late', 'threaded', 'random:1'])(
  'under %s timing, eight threads on one context find the one race, and no other',
  (timing) => {
    const run = (twin) => execute(threads, [twin], { HOSTFENCE_OPTIONS: `timing=${timing}` });
    expect(run('clean')).toMatchObject({ status: 0, stdout: '0 wrong\n', stderr: '' });
    expect(run('racy')).toMatchObject({
      status: 0,
      stdout: 'write-after-write results stream7 host\n0 wrong\n',
      stderr: '',
    });
  },
);
