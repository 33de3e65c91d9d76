// `hostfence run` on programs with no ggml. test/engines has the rest.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { stripVTControlCharacters } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { cliPath, compileC, hostfence, scratchFolder } from '../support/processes.js';

const file = scratchFolder();
const shell = (script, env, ...flags) =>
  hostfence(['run', ...flags, '--', 'sh', '-c', script], env);

test('a program with no ggml exits 69 and says why', () => {
  const { status, stdout, stderr } = shell('echo ran', { LD_BIND_NOW: '1' }, '--virtual-igpu');
  expect([status, stdout]).toEqual([69, 'ran\n']);
  expect(stderr).toMatch(
    /^\nhostfence: nothing was checked: .*it has no ggml, or links it statically .*BUILD_SHARED_LIBS=ON\)\. .*--virtual-cuda.*\n$/,
  );
});

test('the closing lines start a line of their own, though the program left one unfinished', () => {
  expect(shell('printf "0.00.021 I " >&2').stderr).toMatch(
    /^0\.00\.021 I \nhostfence: nothing was checked: /,
  );
});

test('an unknown ggml keeps working, and the run exits 69 with the way forward', () => {
  const source = 'test/support/programs/unknown_ggml.c';
  const library = compileC(source, file('libggml.so'), '-DLIBRARY', '-shared', '-fPIC');
  const { status, stderr } = hostfence(['run', '--', compileC(source, file('program'), library)]);
  expect(status).toBe(69);
  expect(stderr).toMatch(/cannot attach to program: its ggml 9.9 has a layout .* use a build with/);
});

test.each([
  ['IK', [], /ggml of ik_llama.cpp, .*; check its CUDA or HIP build with --virtual-cuda/],
  [
    'IK',
    ['--virtual-cuda'],
    /ggml of ik_llama.cpp, .*; only its calls to the runtime are followed/,
  ],
  ['OLD', [], /its ggml 0.0.6191 is older than 0.9.1 .*; update it/],
])('the ggml of kind %s, with %j, gets advice that it can follow', (kind, flags, advice) => {
  const source = 'test/support/programs/unknown_ggml.c';
  const library = compileC(
    source,
    file(`lib${kind}.so`),
    '-DLIBRARY',
    `-D${kind}`,
    '-shared',
    '-fPIC',
  );
  const { status, stderr } = hostfence([
    'run',
    ...flags,
    '--',
    compileC(source, file(kind), library),
  ]);
  expect([status, stderr]).toEqual([69, expect.stringMatching(advice)]);
  expect(stderr).not.toContain('a newer hostfence');
});

test('a failure to attach is said at once, and Ollama is not told to link anything', () => {
  const program = compileC('test/support/programs/static_ggml.c', file('ollama'), '-DOLLAMA');
  expect(shell(`"${program}"; echo still running >&2`).stderr).toMatch(
    /^hostfence: cannot attach to ollama: Ollama has .* with --virtual-cuda.*\nstill running\n/,
  );
});

test('a static ggml keeps working, and the run exits 69 with the way forward', () => {
  const program = compileC('test/support/programs/static_ggml.c', file('static'), '-s');
  expect(hostfence(['run', '--', program])).toMatchObject({
    status: 69,
    stdout: 'ran\n',
    stderr: expect.stringMatching(
      /cannot attach to static: it links ggml statically; .*BUILD_SHARED_LIBS=ON/,
    ),
  });
});

test.each([
  [{ SANITIZE: '0' }, [], 0],
  [{ SANITIZE: '0' }, ['--inputs', 'ring'], 69],
  [{ SANITIZE: 'address' }, [], 69],
])('with %j and %j, a successful program gives %i', (env, flags, status) => {
  expect(shell('true', env, ...flags).status).toBe(status);
});

test("the program's own failure comes before 69", () => {
  expect(shell('exit 7').status).toBe(7);
});

test.each(['SIGSEGV', 'SIGKILL', 'SIGPIPE', 'SIGUSR1', 'SIGTERM'])(
  'its death by %s is passed on',
  (name) => {
    expect(shell(`kill -${name.slice(3)} $$`).signal).toBe(name);
  },
);

test.each(['SIGTERM', 'SIGINT'])('%s reaches the program', async (signal) => {
  const script = `process.on('${signal}', () => process.exit(5)); console.log(); setTimeout(() => {}, 30000)`;
  const child = spawn(process.execPath, [cliPath, 'run', '--', process.execPath, '-e', script], {
    detached: true,
  });
  await once(child.stdout, 'data');
  child.kill(signal);
  expect(await once(child, 'exit')).toEqual([5, null]);
});

// The program counts interrupts until a SIGTERM, which `run` passes on after any that came before.
test.each([
  ['a harness', (_, pid) => process.kill(pid, 'SIGINT')],
  ['the keyboard', (terminal) => terminal.stdin.write('\x03')],
])('in a terminal, a SIGINT from %s reaches the program once', async (_, interrupt) => {
  const program = file(
    'interrupted.cjs',
    `let count = 0;
    process.on('SIGINT', () => console.log('interrupt', ++count));
    process.on('SIGTERM', () => process.exit(10 + count));
    console.log('started by', process.ppid);
    setTimeout(() => {}, 30000);`,
  );
  const env = {
    ...process.env,
    SHELL: '/bin/sh',
    NODE: process.execPath,
    CLI: cliPath,
    PROGRAM: program,
  };
  const command = 'exec "$NODE" "$CLI" run -- "$NODE" "$PROGRAM"';
  const terminal = spawn('script', ['-qefc', command, '/dev/null'], { env });
  onTestFinished(() => terminal.kill('SIGKILL'));
  let pid = 0;
  for await (const line of createInterface(terminal.stdout)) {
    if (line.includes('started by')) {
      pid = Number(stripVTControlCharacters(line).split(' ').at(-1));
      interrupt(terminal, pid);
    } else if (stripVTControlCharacters(line).endsWith('interrupt 1')) {
      process.kill(pid, 'SIGTERM');
    }
  }
  expect(terminal.exitCode ?? (await once(terminal, 'exit'))[0]).toBe(11);
});

test.each(['SIGTERM', 'SIGKILL'])(
  'after %s, it leaves no process and no file behind',
  async (signal) => {
    const folder = file(signal);
    mkdirSync(folder);
    // A child, an orphan in a session of its own, and a child with no environment.
    const idle = `sh -c 'echo $$; exec sleep 50'`;
    const script = `${idle} & (setsid ${idle} &); env -i PATH="$PATH" ${idle} & echo $$; wait`;
    const child = spawn(process.execPath, [cliPath, 'run', '--', 'sh', '-c', script], {
      env: { ...process.env, TMPDIR: folder },
    });
    const pids = [];
    child.stdout.on('data', (data) => pids.push(...String(data).trim().split('\n').map(Number)));
    const isRunning = (pid) => existsSync(`/proc/${pid}/exe`);
    onTestFinished(() => {
      for (const pid of pids.filter(isRunning)) process.kill(pid);
    });
    await expect.poll(() => pids.filter(isRunning).length, { timeout: 20_000 }).toBe(4);

    child.kill(signal);
    expect(await once(child, 'exit')).toEqual([null, signal]);
    await expect
      .poll(() => [...pids.filter(isRunning), ...readdirSync(folder)], { timeout: 20_000 })
      .toEqual([]);
  },
);

test('arguments, input and an existing preload reach the program untouched', () => {
  const script = 'cat; printf "%s|" "$@" "$SANITIZE" "$LD_PRELOAD"';
  const args = ['run', 'sh', '-c', script, 'sh', '--help', '$(echo a b)', '--'];
  const { stdout } = hostfence(
    args,
    { LD_PRELOAD: 'libm.so.6', SANITIZE: 'address' },
    { input: 'in|' },
  );
  expect(stdout).toMatch(
    /^in\|--help\|\$\(echo a b\)\|--\|address\|libm.so.6:\S+libhostfence_preload.so\|$/,
  );
});

test('an old report is replaced, and no temporary file stays', () => {
  mkdirSync(file('tmp'));
  shell('true', { TMPDIR: file('tmp') }, '--report', file('a "b":c.json', 'old'));
  const report = JSON.parse(readFileSync(file('a "b":c.json'), 'utf8'));
  expect(report).toMatchObject({ version: 1, findings: [], stats: { submits: 0, ringBytes: 0 } });
  expect(readdirSync(file('tmp'))).toEqual([]);
});

test.each([
  [/missing required argument 'program'/, ['run']],
  [/cannot run no-such-program: no such file/, ['run', '--', 'no-such-program']],
  [
    /inputs must be direct, copy, sync or ring, not 'rign'/,
    ['run', '--inputs', 'rign', '--', 'echo'],
  ],
  [/virtual_count must be 1 to 8/, ['run', '--virtual-devices', '9', '--', 'echo']],
  [/the copy policy refuses/, ['run', '--host-compute', '--inputs', 'copy', '--', 'echo']],
  [/timing must be/, ['run', '--timing', 'random', '--', 'echo']],
  [/cannot write .*absent/, ['run', '--report', 'absent/report.json', '--', 'echo']],
  [/unknown option 'colour'/, ['run', '--', 'echo'], { HOSTFENCE_OPTIONS: 'colour=1' }],
  [/cannot read absent: No such file/, ['run', '--suppressions', 'absent', '--', 'echo']],
  [/cannot write absent\/t/, ['run', '--trace', 'absent/t', '--', 'echo']],
  [/unknown command 'walk'/, ['walk']],
])('bad usage exits 2 before anything runs: %s', (cause, args, env = {}) => {
  const { status, stdout, stderr } = hostfence(args, env);
  expect([status, stdout]).toEqual([2, '']);
  expect(stderr).toMatch(new RegExp(`^hostfence: .*${cause.source}.*\n$`));
});

const commands = [
  'demo',
  'run',
  'env',
  'audit',
  'check',
  'fuzz',
  'selftest',
  'load',
  'doctor',
  'model',
  'build',
];

test.each(commands)('%s has help', (command) => {
  for (const args of [
    [command, '--help'],
    ['help', command],
  ]) {
    expect(hostfence(args)).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(
        `^Usage: hostfence ${command}[^]*\nExample:\n  hostfence ${command}`,
      ),
    });
  }
});

test('the help lists every command, and a misspelt one gets a suggestion', () => {
  expect(hostfence(['--help']).stdout.match(/(?<=^ {2})[a-z]+/gm)).toEqual([...commands, 'help']);
  expect(hostfence(['docter'])).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('Did you mean doctor?'),
  });
});
