// hostfence::ggml. No registry has a static ggml, so here it wraps a program's calls to a shared
// one. As in a static build, it then sees none of ggml's calls to itself.
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, inject, test } from 'vitest';
import { compileC, execute, root } from '../support/processes.js';
import { compileAgainstEngine, file, passes, underHostfence } from './engine.js';

const installed = inject('cLibrary').prefix;

/** A shell takes pkg-config's escapes apart, as it does in a Makefile. */
function flagsOf(name) {
  const script = 'eval "set -- $(pkg-config --cflags --libs "$0")"; printf "%s\\n" "$@"';
  const env = { ...process.env, PKG_CONFIG_PATH: `${installed}/lib/pkgconfig` };
  return execFileSync('sh', ['-c', script, name], { env, encoding: 'utf8' }).trim().split('\n');
}

const scenarios = compileAgainstEngine('scenarios', 'linked', ...flagsOf('hostfence-ggml'));
const rawStore = {
  kind: 'write-after-read',
  earlier: { on: 'Virtual0', label: 'input' },
  later: { on: 'host', access: 'write' },
};

function alone(args, options, SANITIZE = '0') {
  const report = file('alone.json');
  const HOSTFENCE_OPTIONS = `virtual_igpu=1:report=${report}:${options}`;
  const result = execute(scenarios, args, { SANITIZE, HOSTFENCE_OPTIONS });
  return { ...result, ...JSON.parse(readFileSync(report, 'utf8')) };
}

test('the C example builds with pkg-config', () => {
  const flags = [...flagsOf('hostfence'), `-Wl,-rpath,${installed}/lib`];
  const backend = compileC('examples/c-backend/backend.c', file('backend'), ...flags);
  expect([[], ['ring']].map((args) => execute(backend, args, { SANITIZE: '1' }).status)).toEqual([
    66, 0,
  ]);
});

test('with nothing preloaded, it reproduces, catches and fixes the race', () => {
  expect(alone(['rawStore', 'racy'], '')).toMatchObject(passes(4000));
  const { status, findings } = alone(['rawStore', 'racy'], '', '1');
  expect({ status, findings }).toMatchObject({ status: 66, findings: [rawStore] });
  expect(findings[0].earlier.stack.join('\n')).not.toMatch(/hostfence|__wrap/);
  expect(alone(['rawStore', 'clean'], '', '1')).toMatchObject(passes(1111));
  expect(alone(['rawStore', 'racy'], 'inputs=ring', '1')).toMatchObject(passes(1111));
  expect(alone(['earlyFree', 'racy'], '', '1').findings).toMatchObject([
    { kind: 'free-in-flight' },
  ]);
});

test('beside a shared ggml it says what it misses, and stops a program that must be protected', () => {
  expect(alone(['rawStore', 'clean'], '', '1').stderr).toMatch(
    /its ggml is a shared library.*hostfence run/,
  );
  expect(alone(['rawStore', 'clean'], 'protect=1')).toMatchObject({ status: 69, stdout: '' });
});

test('a linked copy and a preloaded one count everything once', () => {
  const plain = compileAgainstEngine('scenarios', 'plain');
  for (const flags of [['--keep-going'], ['--inputs', 'ring']]) {
    const [one, both] = [plain, scenarios].map((program) => {
      const { status, stdout, stderr, stats, findings } = underHostfence(flags, [
        program,
        'rawStore',
        'racy',
      ]);
      expect(stderr).not.toContain('cannot attach');
      return { status, stdout, stats, counts: findings.map(({ count }) => count) };
    });
    expect(both).toEqual(one);
    expect(both).toMatchObject(
      flags.length === 1 ? { status: 66, counts: [3] } : { status: 0, stdout: '1111\n' },
    );
  }
});

test('with CMake it wraps an archive that is listed before it, and is idle until it is asked', () => {
  file('main.c', `${readFileSync(`${root}test/support/programs/unknown_ggml.c`)}`);
  file('marks.c', 'const char* marks[] = {"tensor write out of bounds", "tensor buffer not set"};');
  file(
    'CMakeLists.txt',
    `cmake_minimum_required(VERSION 3.18)
    project(static C)
    find_package(hostfence REQUIRED)
    add_library(ggml STATIC main.c)
    target_compile_definitions(ggml PRIVATE LIBRARY)
    add_executable(static main.c marks.c)
    target_link_libraries(static PRIVATE ggml hostfence::ggml)`,
  );
  execFileSync('cmake', ['-S', file('.'), '-B', file('build'), `-DCMAKE_PREFIX_PATH=${installed}`]);
  execFileSync('cmake', ['--build', file('build')]);
  expect(execute(file('build/static'), [])).toMatchObject({ status: 0, stderr: '' });
  const { status, stderr } = underHostfence([], [file('build/static')]);
  expect(status).toBe(69);
  expect(stderr).toMatch(/^hostfence: cannot attach to static: its ggml 9.9 has a layout/);
});
