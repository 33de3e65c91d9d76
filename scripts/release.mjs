// Writes into `release` the npm package with prebuilt binaries, and the C library's archives.
import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildForWindows, windowsBuild, windowsPrebuilds } from './build-windows.mjs';
import { releaseCompilerPrefix } from './tools.mjs';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));
const run = (program, args, options) =>
  execFileSync(program, args, {
    encoding: 'utf8',
    stdio: ['ignore', 'pipe', 2],
    maxBuffer: Infinity,
    ...options,
  });

const platform = 'linux-x64';
if (`${process.platform}-${process.arch}` !== platform)
  throw new Error(`a release is built on ${platform}`);
const manifest = JSON.parse(readFileSync('package.json', 'utf8'));
const [work, output] = [resolve('build-release'), resolve('release')];
const stage = `${work}/stage`;
const tools = `${releaseCompilerPrefix()}/bin/x86_64-conda-linux-gnu`;

function compile() {
  console.error('Building against glibc 2.28 (a few minutes)');
  // This compiler's own specs would put its folder on every binary's search path.
  mkdirSync(work, { recursive: true });
  writeFileSync(`${work}/specs`, run(`${tools}-g++`, ['-dumpspecs']));
  const settings = {
    CMAKE_CXX_COMPILER: `${tools}-g++`,
    CMAKE_INSTALL_LIBDIR: 'lib',
    HOSTFENCE_PORTABLE: 'ON',
  };
  const flags = Object.entries(settings).map(([name, value]) => `--CD${name}=${value}`);
  run('node_modules/.bin/cmake-js', ['build', '--out', work, '--log-level', 'warn', ...flags], {
    env: { ...process.env, LDFLAGS: `'-specs=${work}/specs'` },
  });
}

function addNotices(folder) {
  cpSync('LICENSE', `${folder}/LICENSE`);
  writeFileSync(
    `${folder}/NOTICE`,
    "The binaries contain parts of GCC's runtime libraries, under the GCC Runtime Library Exception 3.1.\n",
  );
}

/** mingw-w64's runtime and its threads are linked in, and their licences ask for their notices. */
function addWindowsNotices(folder) {
  addNotices(folder);
  cpSync('/usr/share/doc/mingw-w64-common/copyright', `${folder}/LICENSE-mingw-w64`);
  appendFileSync(
    `${folder}/NOTICE`,
    "They also contain parts of mingw-w64's runtime and of winpthreads, whose notices are in LICENSE-mingw-w64.\n",
  );
}

function packWindowsLibrary() {
  const name = `hostfence-${manifest.version}-win32-x64`;
  run('cmake', ['--install', windowsBuild, '--prefix', `${stage}/${name}`]);
  addWindowsNotices(`${stage}/${name}`);
  run('cmake', ['-E', 'tar', 'cf', `${output}/${name}.zip`, '--format=zip', name], { cwd: stage });
}

function packLibrary() {
  const name = `hostfence-${manifest.version}-${platform}`;
  run('cmake', ['--install', work, '--prefix', `${stage}/${name}`]);
  addNotices(`${stage}/${name}`);
  run('tar', ['--owner=0', '--group=0', '-czf', `${output}/${name}.tar.gz`, '-C', stage, name]);
}

function packPackage() {
  const tarball = run('npm', [
    'pack',
    '--ignore-scripts',
    '--silent',
    '--pack-destination',
    stage,
  ]).trim();
  run('tar', ['-xzf', `${stage}/${tarball}`, '-C', stage]);
  const prebuilds = `${stage}/package/prebuilds/${platform}`;
  const isNeeded = (name) =>
    /^(hostfence(\.node|_hiprtc|-runtime)|libhostfence_preload\.so)$/.test(name);
  for (const name of readdirSync(`${work}/Release`).filter(isNeeded))
    cpSync(`${work}/Release/${name}`, `${prebuilds}/${name}`, {
      recursive: true,
      filter: (path) => !path.endsWith('__pycache__'),
    });
  addNotices(prebuilds);
  const forWindows = `${stage}/package/prebuilds/win32-x64`;
  for (const name of windowsPrebuilds)
    cpSync(`${windowsBuild}/Release/${name}`, `${forWindows}/${name}`);
  addWindowsNotices(forWindows);
  for (const folder of [prebuilds, forWindows])
    cpSync('node_modules/node-addon-api/LICENSE.md', `${folder}/LICENSE-node-addon-api.md`);
  // With no script there is nothing for a package manager to block, or to warn of.
  const released = {
    ...manifest,
    files: [...manifest.files, 'prebuilds'],
    scripts: undefined,
    devDependencies: undefined,
  };
  writeFileSync(`${stage}/package/package.json`, `${JSON.stringify(released, null, 2)}\n`);
  run('npm', ['pack', '--silent', '--pack-destination', output], { cwd: `${stage}/package` });
}

compile();
console.error('Building for Windows');
buildForWindows();
for (const folder of [stage, output]) {
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder);
}
packLibrary();
packWindowsLibrary();
packPackage();
for (const name of readdirSync(output)) console.log(`release/${name}`);
