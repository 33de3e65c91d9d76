// The library as a backend's author gets it.
import { cpSync, mkdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { execute, hostfence, root } from '../support/processes.js';
import { firstRowInCi } from '../support/rows.js';
import { compile, file, prefix, strict } from './library.js';

const example = `${root}examples/c-backend`;
const source = readFileSync(`${example}/backend.c`, 'utf8');
const header = readFileSync(`${prefix}/include/hostfence.h`, 'utf8');
const lineOf = (text) => source.split('\n').findIndex((line) => line.includes(text)) + 1;

function output(program, ...args) {
  const result = execute(program, args, {}, { timeout: 300_000 });
  expect(result.status, result.stdout + result.stderr).toBe(0);
  return result.stdout;
}

function built(project, name, ...settings) {
  output('cmake', '-S', project, '-B', file(name), ...settings);
  output('cmake', '--build', file(name), '--parallel', '2');
  return file(`${name}/backend`);
}

function expectTheBugAndItsFix(backend) {
  const checking = { SANITIZE: '1' };
  expect(execute(backend, [])).toMatchObject({ status: 0, stdout: '7 8 7 8 7 8 7 8\n' });
  const { status, stdout, stderr } = execute(backend, [], checking);
  expect([status, stdout]).toEqual([66, '']);
  expect(stderr).toMatch(
    new RegExp(
      `^\nhostfence: write-after-read on staging.*\n.*raw write on the host:\n` +
        ` +#0 tokenize at .*backend\\.c:${lineOf('The later side')} [^]*` +
        `Earlier: read of 'chunk' by upload on gpu.*\n` +
        ` +#0 upload at .*backend\\.c:${lineOf('The earlier side')} `,
    ),
  );
  for (const env of [{}, checking]) {
    expect(execute(backend, ['ring'], env)).toMatchObject({
      status: 0,
      stdout: '1 2 3 4 5 6 7 8\n',
      stderr: '',
    });
  }
}

test('the docs show the lines of the example’s report', () => {
  const page = readFileSync(`${root}docs/c-library.md`, 'utf8');
  expect(page).toContain(`tokenize at backend.c:${lineOf('The later side')}\n`);
  expect(page).toContain(`upload at backend.c:${lineOf('The earlier side')}\n`);
});

const neededBy = (path) =>
  [...output('readelf', '-d', path).matchAll(/NEEDED.*\[(.*?)\.so/g)].map(([, name]) => name);

test.each(firstRowInCi(['OFF', 'ON']))(
  'the example builds on a moved install, with BUILD_SHARED_LIBS=%s',
  (shared) => {
    cpSync(prefix, file('moved prefix'), { recursive: true, verbatimSymlinks: true });
    const settings = [
      `-DCMAKE_PREFIX_PATH=${file('moved prefix')}`,
      `-DBUILD_SHARED_LIBS=${shared}`,
    ];
    const backend = built(example, `found ${shared}`, ...settings);
    expectTheBugAndItsFix(backend);
    expect(neededBy(backend).includes('libhostfence')).toBe(shared === 'ON');
  },
);

test.each(
  firstRowInCi([
    [
      'FetchContent',
      `include(FetchContent)\nFetchContent_Declare(hostfence SOURCE_DIR "${root}")\nFetchContent_MakeAvailable(hostfence)`,
    ],
    ['add_subdirectory', `add_subdirectory("${root}" hostfence)`],
  ]),
)('the example builds with %s, and keeps its own settings', { timeout: 300_000 }, (name, lines) => {
  mkdirSync(file(name));
  file(`${name}/backend.c`, source);
  const list = readFileSync(`${example}/CMakeLists.txt`, 'utf8');
  file(`${name}/CMakeLists.txt`, list.replace(/find_package.*/, lines));
  expectTheBugAndItsFix(built(file(name), `${name}/build`));
  expect(readFileSync(file(`${name}/build/CMakeCache.txt`), 'utf8')).toContain(
    'CMAKE_BUILD_TYPE:STRING=\n',
  );
});

test('the shared library exports the header’s functions and no others, and needs only the runtimes', () => {
  const library = `${prefix}/lib/libhostfence.so`;
  const declared = [...header.matchAll(/^HOSTFENCE_API [^(]*?(\w+)\(/gm)].map(([, name]) => name);
  const exported = output('nm', '-D', '--defined-only', library).match(/\S+$/gm);
  expect(exported.sort()).toEqual(declared.sort());
  for (const name of neededBy(library))
    expect(name).toMatch(/^(lib(stdc\+\+|gcc_s|m|c|dl|pthread)|ld-linux.*)$/);
});

test('the static library defines no symbol outside its own names, and has no constructor', () => {
  const symbols = output('nm', '--defined-only', `${prefix}/lib/libhostfence.a`);
  const strong = symbols.match(/(?<= [TDBR] )\S+/g);
  expect(strong.filter((name) => !/^(hostfence_|_Z\w*9hostfence)/.test(name))).toEqual([]);
  expect(symbols).not.toContain('_GLOBAL__sub_I');
});

const topExample = header
  .match(/^ \* {5}.*|^ \*$/gm)
  .join('\n')
  .replace(/^ \*/gm, '');

test.each(['top.c', 'top.cpp'])(
  'the example at the top of the header does as it says, as %s',
  (name) => {
    const { status, stderr } = execute(compile(file(name, topExample)), [], { SANITIZE: '1' });
    expect(status).toBe(66);
    expect(stderr).toMatch(
      /^\nhostfence: write-after-read on staging.*\n.*\n +#0 main at .*top\.c(pp)?:\d+/,
    );
    const fixed = file(name, topExample.replace(/\/\/ The fix.* with (.*)\./, '$1;'));
    expect(execute(compile(fixed), [], { SANITIZE: '1' })).toMatchObject({ status: 0, stderr: '' });
  },
);

test.each(['top.c', 'top.cpp'])(
  'with HOSTFENCE_DISABLE, %s needs no library even unoptimized',
  (name) => {
    const program = compile(file(name, topExample), 'none', '-DHOSTFENCE_DISABLE', '-O0');
    expect(execute(program, [], { SANITIZE: '1' })).toMatchObject({ status: 0, stderr: '' });
  },
);

test('with HOSTFENCE_DISABLE the ring still works, and only what does work is linked', () => {
  const backend = compile(`${example}/backend.c`, 'shared', '-DHOSTFENCE_DISABLE');
  expect(execute(backend, ['ring'], { SANITIZE: '1' }).stdout).toBe('1 2 3 4 5 6 7 8\n');
  const used = output('nm', '-Du', backend).match(/hostfence_\w+/g);
  expect(used.filter((name) => !/_(ring|virtual|host|last)_/.test(name))).toEqual([]);
});

test.each([[[]], [['-DHOSTFENCE_DISABLE']]])('the C++ header has no warning with %j', (defines) => {
  const more = ['-Wold-style-cast', '-fno-exceptions', '-fsyntax-only', `-I${prefix}/include`];
  const uses = file(
    'uses.cpp',
    `#include <hostfence.hpp>
     int main() {
       hostfence_report(hostfence_default(), [](void*, const char*) {}, nullptr);
       return !hostfence::Context();
     }`,
  );
  expect(output('c++', '-std=c++17', ...strict, ...more, ...defines, uses)).toBe('');
});

test.each(['static', 'shared'])(
  'under hostfence run, a %s copy reports through the preloaded one',
  (kind) => {
    const races = compile('races.c', kind);
    const run = (flags, ...args) => {
      const result = hostfence([
        'run',
        '--report',
        file('run.json'),
        ...flags,
        '--',
        races,
        ...args,
      ]);
      return { ...result, ...JSON.parse(readFileSync(file('run.json'), 'utf8')) };
    };
    const racy = run(['--keep-going'], 'repeatedStore', 'racy');
    expect(racy).toMatchObject({ status: 66, findings: [{ count: 100 }], stats: { submits: 100 } });
    expect(racy.findings[0].earlier.stack[0]).toMatch(/^copyAsync at /);
    expect(run([], 'repeatedStore', 'clean')).toMatchObject({
      status: 0,
      stdout: '100\n',
      findings: [],
    });
    expect(run([], 'storeInChild', 'racy')).toMatchObject({
      status: 66,
      stdout: '0\n',
      findings: [
        { kind: 'write-after-read', earlier: { label: 'source' }, later: { label: 'next' } },
      ],
    });
    expect(run([], 'storeInChild', 'clean')).toMatchObject({ status: 0, findings: [] });
  },
);
