// `hostfence env`. test/engines/server.test.ts runs a real server with its settings.
import { expect, test } from 'vitest';
import {
  compileC,
  deployedVariables,
  execute,
  hostfence,
  printedVariables,
  scratchFolder,
} from '../support/processes.js';

const file = scratchFolder();
const library = ['--library', '/opt/hostfence/libhostfence_preload.so'];

test('it prints the ring with checking off, in lines that need no quotes', () => {
  expect(hostfence(['env', ...library])).toMatchObject({
    status: 0,
    stdout: `LD_PRELOAD=${library[1]}\nHOSTFENCE_OPTIONS=inputs=ring:sanitize=0:protect=1\n`,
  });
});

test("it takes run's flags, and keeps what the environment has", () => {
  const flags = [
    '--host-compute',
    '--timing',
    'random:3',
    '--report',
    '/var/log/races.json',
    ...library,
  ];
  const env = { LD_PRELOAD: 'libm.so.6', HOSTFENCE_OPTIONS: 'ring_depth=3', SANITIZE: '1' };
  expect(printedVariables(flags, env)).toEqual({
    LD_PRELOAD: `libm.so.6:${library[1]}`,
    HOSTFENCE_OPTIONS:
      'ring_depth=3:timing=random:3:inputs=ring:host_compute=1:sanitize=1:protect=1:report=/var/log/races.json',
  });
});

test.each([
  [/nothing would protect/, ['--inputs', 'direct']],
  [/absolute path with no space/, ['--library', 'lib.so']],
  [/absolute path with no space/, ['--library', '/my libs/lib.so']],
  [/would need quotes/, ['--report', '/tmp/$(reboot)', ...library]],
])('it refuses settings that would not protect, or not be read as printed: %s', (cause, flags) => {
  expect(hostfence(['env', ...flags])).toMatchObject({
    status: 2,
    stdout: '',
    stderr: expect.stringMatching(cause),
  });
});

test('with its settings, a ggml that cannot be protected does not run, and other programs do', () => {
  const env = deployedVariables(file, []);
  const source = 'test/support/programs/unknown_ggml.c';
  const unknown = compileC(source, file('libggml.so'), '-DLIBRARY', '-shared', '-fPIC');
  for (const [program, cause] of [
    [compileC(source, file('unknown'), unknown), 'a layout that hostfence does not know'],
    [compileC('test/support/programs/static_ggml.c', file('static')), 'links ggml statically'],
  ]) {
    expect(execute(program, [], env)).toMatchObject({
      status: 69,
      stdout: '',
      stderr: expect.stringMatching(`^hostfence: cannot attach .*${cause}.* so it is stopped\n$`),
    });
  }
  expect(execute('sh', ['-c', 'echo ran'], env)).toMatchObject({
    status: 0,
    stdout: 'ran\n',
    stderr: '',
  });
});
