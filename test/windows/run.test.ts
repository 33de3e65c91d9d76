// `run`, `env` and `audit` under Wine.
import { spawn } from 'node:child_process';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { describe, expect, test, vi } from 'vitest';
import { modelWith } from '../support/models.js';
import { sha256 } from '../support/weights.js';
import { compileAgainstLlama, loadsBackends, reported } from './llama.js';
import { onDrive, wineEnvironment } from './paths.js';
import { cli, compile, file, hostfence, node, onWine, readJson } from './wine.js';

const perplexity = compileAgainstLlama(
  'test/windows/programs/perplexity.c',
  'llama-perplexity.exe',
);
const particulars = compileAgainstLlama(
  'test/windows/programs/particulars.c',
  'particulars.exe',
  '-s',
);
file('dense.gguf', modelWith());
const [virtual, ring] = [['--virtual-igpu'], ['--inputs', 'ring']];
const flagsOn = (device) => ['-m', 'dense.gguf', '-dev', device, '--kl-divergence-base', 'logits'];

function withLogits(run) {
  rmSync(file('logits'), { force: true });
  const result = run();
  return { ...result, logits: existsSync(file('logits')) && sha256(readFileSync(file('logits'))) };
}

describe('llama.dll', () => {
  const run = (flags, env = {}) =>
    withLogits(() => reported([...virtual, ...flags], [perplexity, ...flagsOn('Virtual0')], env));
  const right = () => run(['--inputs', 'sync']).logits;

  test('is wrong under direct, and right under the ring', () => {
    const logits = right();
    expect(logits).toMatch(/^[\da-f]{64}$/);
    expect(run(ring)).toMatchObject({
      status: 0,
      logits,
      findings: [],
      backends: [{ graphsInRing: 4 }],
    });
    const unchecked = run([], { SANITIZE: '0' });
    expect(unchecked).toMatchObject({ status: 0, logits: expect.any(String) });
    expect(unchecked.logits).not.toBe(logits);
  });

  test('is stopped at its race, with the names of its C++ functions, and the trace replays', () => {
    const result = run(['--trace', onDrive(file('迹.jsonl')), '--html', 'race.html']);
    const has = (frame) => expect.arrayContaining([expect.stringMatching(frame)]);
    const race = {
      kind: 'write-after-read',
      earlier: {
        on: 'Virtual0',
        stack: has(/^ggml_backend_sched_graph_compute_async \(ggml-base\.dll\+0x/),
      },
      later: { on: 'host', stack: has(/^llama_decode \(llama\.v0\.4\.0\.dll\+0x/) },
    };
    expect(result).toMatchObject({ status: 66, logits: false, findings: [race] });
    expect(JSON.stringify(result.findings)).not.toMatch(/hostfence_preload|HOST\w*~\w+\.DLL/);
    expect(result.findings[0].later.stack).toContainEqual(
      expect.stringMatching(/^llama_context::decode /),
    );
    expect(readFileSync(file('race.html'), 'utf8')).toContain('<svg');
    const replay = hostfence(['check', '--json', '迹.jsonl']);
    expect([replay.status, JSON.parse(replay.stdout).findings]).toMatchObject([66, [race]]);
  });

  test('is protected by the settings that `env` writes for cmd', () => {
    const { stdout, stderr } = hostfence(['env', '--virtual-igpu', '--shell', 'cmd']);
    expect(stderr).toContain('--device');
    file(
      'serve.cmd',
      `${stdout}llama-perplexity.exe ${flagsOn('Virtual0').join(' ')}\n`.replaceAll('\n', '\r\n'),
    );
    const result = withLogits(() => onWine('cmd', ['/c', 'serve.cmd']));
    expect(result).toMatchObject({ status: 0, logits: right() });
    expect(result.stderr.match(/^hostfence: .*/gm)).toEqual([
      'hostfence: attached to llama-perplexity.exe',
      'hostfence: the ring is engaged on Virtual0',
    ]);
  });

  test('is audited', () => {
    const { status, stdout } = hostfence(['audit', '.', '--json']);
    expect([status, JSON.parse(stdout)]).toMatchObject([
      66,
      {
        cases: 3,
        failed: [],
        races: [{ name: 'inputs', profiles: ['hip-apu'], resultsChanged: true, ringMends: true }],
      },
    ]);
  });
});

test('node-llama-cpp runs on the virtual device, and gives the same under the ring as under sync', () => {
  file('text', 'The quick brown fox jumps over the lazy dog. '.repeat(12));
  file('node-llama.mjs', readFileSync('test/engines/programs/node-llama.mjs'));
  const command = [node, 'node-llama.mjs', 'W:\\llama', 'dense.gguf', 'text'];
  const sync = reported([...virtual, '--inputs', 'sync'], command);
  expect(sync).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('"token"'),
    findings: [],
  });
  expect(sync.backends[0].graphs).toBeGreaterThan(8);
  expect(reported([...virtual, ...ring], command)).toMatchObject({
    status: 0,
    stdout: sync.stdout,
    findings: [],
  });
});

const scenario = (name, twin, flags = [], env = {}) =>
  reported([...virtual, ...flags], [particulars, name, twin], { ...loadsBackends, ...env });

test.each([
  ['freeOfCpuBuffer', 'write', '0\n'],
  ['freeInsideGgml', 'read', '7\n'],
])('%s is seen, and the ring waits for it', (name, access, stdout) => {
  expect(scenario(name, 'racy')).toMatchObject({
    status: 66,
    findings: [
      {
        kind: 'free-in-flight',
        buffer: 'CPU',
        earlier: { on: 'Virtual0', access },
        later: { on: 'host', access: 'free' },
      },
    ],
  });
  for (const result of [scenario(name, 'clean'), scenario(name, 'racy', ring)])
    expect(result).toMatchObject({ status: 0, stdout, findings: [] });
});

test("llama.cpp's warm-up is known with no symbols, and no other function passes for it", () => {
  expect(scenario('warmUp', 'racy')).toMatchObject({
    status: 0,
    findings: [],
    suppressions: [{ hits: 2 }],
  });
  expect(scenario('otherClear', 'racy')).toMatchObject({
    status: 66,
    findings: [
      {
        kind: 'write-after-read',
        earlier: { on: 'Virtual0' },
        later: { call: 'ggml_backend_buffer_clear' },
      },
    ],
  });
  expect(scenario('otherClear', 'clean')).toMatchObject({ status: 0, findings: [] });
});

test("a fault beside a pending range keeps the program's last error, and a real crash stays one", () => {
  const { stdout, stderr, findings } = scenario('besideThenCrash', 'racy', [
    '--sarif',
    'crash.sarif',
  ]);
  expect({ stdout, findings }, stderr).toEqual({ stdout: '1234\n', findings: [] });
  expect(readFileSync(file('crash.sarif'), 'utf8')).toContain(`failed with code ${0xc0000005}`);
});

test("a backend that the user's GGML_BACKEND_PATH names is still loaded", () => {
  compile('test/windows/programs/other_backend.c', 'other.dll', '-shared');
  expect(scenario('otherClear', 'clean', [], { GGML_BACKEND_PATH: '.\\other.dll' })).toMatchObject({
    status: 0,
    stdout: 'the other backend is loaded\n0\n',
  });
});

test.each([
  [
    ['--virtual-igpu'],
    /nothing was checked: the program never loaded hostfence.*--device.*statically.*only on Linux/,
  ],
  [['--virtual-cuda'], /nothing was checked: --virtual-cuda.* work only on Linux/],
])('with %j, a program that never loads hostfence does not pass', (flags, message) => {
  expect(hostfence(['run', ...flags, '--', 'cmd', '/c', 'exit'])).toMatchObject({
    status: 69,
    stderr: expect.stringMatching(message),
  });
});

test('a finding outranks a harness that passes, and --keep-going lets the program finish', () => {
  const harness = ['cmd', '/c', 'particulars otherClear racy & exit 0'];
  expect(reported([...virtual, '--keep-going'], harness)).toMatchObject({
    status: 66,
    stdout: '0\n',
    findings: [{ kind: 'write-after-read' }, { kind: 'write-after-write' }],
  });
});

describe('descendants', () => {
  const isRunning = () =>
    onWine(node, ['-e', `process.kill(${readJson('lingering')}, 0)`]).status === 0;
  const orphaning = `
    require('child_process').spawn('particulars.exe', ['linger', 'clean'], { detached: true, stdio: 'ignore' }).unref();
    while (!require('fs').statSync('lingering', { throwIfNoEntry: false })?.size);`;

  test('end with the run', () => {
    rmSync(file('lingering'), { force: true });
    expect(reported(virtual, [node, '-e', orphaning])).toMatchObject({
      status: 0,
      stderr: expect.stringMatching(/particulars\.exe \(process \d+\) is still running/),
    });
    expect(isRunning()).toBe(false);
  });

  test('end when the run is killed', async () => {
    rmSync(file('lingering'), { force: true });
    const forever = `${orphaning} require('fs').writeFileSync('parent', String(process.ppid)); setInterval(() => {}, 1000);`;
    const env = { ...wineEnvironment, ...loadsBackends };
    spawn('wine', [node, cli, 'run', ...virtual, '--', node, '-e', forever], {
      cwd: file('.'),
      env,
      stdio: 'ignore',
    });
    const patiently = { timeout: 60_000, interval: 200 };
    const pid = await vi.waitFor(() => readJson('parent'), patiently);
    expect(isRunning()).toBe(true);
    onWine(node, ['-e', `process.kill(${pid}, 'SIGKILL')`]);
    await vi.waitFor(() => expect(isRunning()).toBe(false), patiently);
  });
});
