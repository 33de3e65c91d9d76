// The files of `npm run release`, on a machine that has no compiler.
import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import which from 'which';
import { mingw, windowsPrebuilds } from '../../scripts/build-windows.mjs';
import { program as calls, inputOf } from '../runtime/calls.js';
import { start } from '../runtime/rules.js';
import { blocksOf, newProject, succeeds } from '../support/consumer.js';
import { newToolsIn } from '../support/package-managers.js';
import { execute, root } from '../support/processes.js';
import { file, prefix } from './engine.js';

const { version } = JSON.parse(readFileSync(`${root}package.json`, 'utf8'));
const [tarball, library] = [`hostfence-${version}.tgz`, `hostfence-${version}-linux-x64`];
const [install] = blocksOf('docs/installing.md', 'sh');

mkdirSync(file('bare'));
for (const name of ['bash', 'sh', 'env', 'sed', 'dirname', 'uname', 'readlink'])
  symlinkSync(which.sync(name), file(`bare/${name}`));
const bare = { PATH: `${newToolsIn(file('tools'))}:${file('bare')}`, LLAMA: `${prefix}/bin` };

beforeAll(() => {
  succeeds(execute('npm', ['run', 'release'], {}, { timeout: 1_500_000 }));
  succeeds(execute('tar', ['-xzf', `release/${library}.tar.gz`, '-C', file('.')]));
  succeeds(execute('tar', ['-xzf', `release/${tarball}`, '-C', file('.')]));
}, 1_500_000);

function installed(name, command) {
  const shell = newProject(file(name));
  symlinkSync(`${root}release/${tarball}`, file(`${name}/${tarball}`));
  succeeds(shell(command, { ...bare, npm_config_ignore_scripts: 'true' }));
  return (script, env) => shell(script, { ...bare, ...env });
}

test('every binary needs only glibc 2.28, and has no path of this machine', () => {
  const files = [`package/prebuilds`, library].flatMap((folder) =>
    readdirSync(file(folder), { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => `${parentPath}/${name}`),
  );
  expect(files.filter((path) => readFileSync(path).includes(root))).toEqual([]);
  const binaries = files.filter((path) => readFileSync(path).subarray(1, 4).toString() === 'ELF');
  expect(binaries.length).toBeGreaterThan(20);
  const needs = succeeds(execute('readelf', ['-dV', ...binaries], {}, { maxBuffer: Infinity }));
  expect(needs).not.toMatch(/R(UN)?PATH|libstdc\+\+|libgcc_s/);
  expect(Math.max(...needs.match(/(?<=GLIBC_2\.)\d+/g).map(Number))).toBeLessThanOrEqual(28);
});

test('the files for Windows need only its own DLLs, and have the notices of what they contain', () => {
  const archive = `hostfence-${version}-win32-x64`;
  succeeds(
    execute('cmake', ['-E', 'tar', 'xf', `${root}release/${archive}.zip`], {}, { cwd: file('.') }),
  );
  const prebuilds = file('package/prebuilds/win32-x64');
  const binaries = [
    ...windowsPrebuilds.map((name) => `${prebuilds}/${name}`),
    file(`${archive}/bin/hostfence.dll`),
  ];
  const headers = succeeds(
    execute(mingw('objdump'), ['-p', ...binaries], {}, { maxBuffer: Infinity }),
  );
  expect(new Set(headers.match(/(?<=DLL Name: ).*/g))).toEqual(
    new Set(['ADVAPI32.dll', 'KERNEL32.dll', 'msvcrt.dll']),
  );
  for (const folder of [prebuilds, file(archive)])
    expect(readFileSync(`${folder}/LICENSE-mingw-w64`, 'utf8')).toContain('winpthreads');

  const example = [
    '-S',
    'examples/c-backend',
    '-B',
    file('example-windows'),
    `-DCMAKE_PREFIX_PATH=${file(archive)}`,
  ];
  succeeds(
    execute('cmake', [
      ...example,
      '-DCMAKE_SYSTEM_NAME=Windows',
      `-DCMAKE_C_COMPILER=${mingw('gcc-posix')}`,
    ]),
  );
  succeeds(execute('cmake', ['--build', file('example-windows')]));
});

test('installed by npm 12 with scripts off, it runs every command', () => {
  const shell = installed('npm', install);
  expect(shell('command -v cc c++ cmake').stdout).toBe('');
  succeeds(shell('npx hostfence model m.gguf --text t.txt'));
  for (const command of [
    'demo',
    'selftest --device virtual',
    'fuzz --runs 20',
    'load m.gguf',
    'doctor',
    'env',
  ])
    succeeds(shell(`npx hostfence ${command}`));
  expect(shell('npx hostfence audit "$LLAMA"')).toMatchObject({
    status: 66,
    stdout: expect.stringMatching(/^This build is affected: 4 races/),
  });
  const refill = (wait) => inputOf(`${start}; copy 1 2 0 0 0 4; ${wait} store 0 0 2`);
  const statuses = ['', 'sync 1;'].map(
    (wait) =>
      shell(
        'npx hostfence run --virtual-cuda --trace t.jsonl -- "$CALLS" cuda <<< "$SCRIPT"; npx hostfence check t.jsonl',
        { CALLS: calls, SCRIPT: refill(wait).trim() },
      ).status,
  );
  expect(statuses).toEqual([66, 0]);
});

test('so it does under pnpm, and its types pass with vitest 5 and no skipLibCheck', () => {
  const shell = installed('pnpm', `pnpm add ./${tarball} vitest@5 typescript@6 @types/node@24`);
  succeeds(shell('pnpm exec hostfence demo'));
  writeFileSync(
    file('pnpm/docs.test.ts'),
    `import 'hostfence/contract'; import 'hostfence/fuzz';\n${blocksOf('docs/ci.md', 'ts')[0]}`,
  );
  succeeds(shell('pnpm exec tsc --noEmit --strict --module nodenext --types node docs.test.ts'));
  succeeds(shell('pnpm exec vitest run'));
});

test("with no Node, the archive's preloaded library checks llama.cpp", () => {
  const [model, text] = ['m.gguf', 't.txt'].map((name) => file(`npm/${name}`));
  const statuses = ['direct', 'ring'].map(
    (inputs) =>
      execute(
        `${prefix}/bin/llama-perplexity`,
        ['-m', model, '-f', text, ...'-c 512 -ub 64 --chunks 1'.split(' ')],
        {
          LD_PRELOAD: file(`${library}/lib/libhostfence_preload.so`),
          HOSTFENCE_OPTIONS: `sanitize=1:profile=hip-apu:inputs=${inputs}`,
        },
      ).status,
  );
  expect(statuses).toEqual([66, 0]);
});

test.each(['ON', 'OFF'])(
  'the C example builds on the archive, with BUILD_SHARED_LIBS=%s',
  (shared) => {
    const folder = file(`example-${shared}`);
    succeeds(
      execute('cmake', [
        '-S',
        'examples/c-backend',
        '-B',
        folder,
        `-DCMAKE_PREFIX_PATH=${file(library)}`,
        `-DBUILD_SHARED_LIBS=${shared}`,
      ]),
    );
    succeeds(execute('cmake', ['--build', folder]));
    expect(
      [[], ['ring']].map((args) => execute(`${folder}/backend`, args, { SANITIZE: '1' }).status),
    ).toEqual([66, 0]);
  },
);
