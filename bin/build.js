// Builds the package from its sources. It is plain JavaScript, because nothing is compiled yet.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { fileURLToPath } from 'node:url';
import which from 'which';

const root = fileURLToPath(new URL('..', import.meta.url));

function run(program, ...args) {
  // Standard output belongs to the command that follows.
  return spawnSync(program, args, { cwd: root, stdio: ['ignore', 2, 2] }).status === 0;
}

function whatIsMissing() {
  if (!which.sync('cmake', { nothrow: true })) return 'CMake 3.18 or later';
  const hasCompiler =
    process.env.CXX ||
    ['c++', 'g++', 'clang++'].some((name) => which.sync(name, { nothrow: true }));
  return hasCompiler ? undefined : 'a C++20 compiler';
}

/** Gives the exit code. */
export function build() {
  if (process.platform === 'win32') {
    console.error(
      "hostfence: it cannot be built on Windows; install a release's tarball, which is prebuilt",
    );
    return 69;
  }
  const missing = whatIsMissing();
  if (missing) {
    console.error(
      `hostfence: a build from source needs ${missing} on the PATH; install it, or install a release's tarball, which is prebuilt`,
    );
    return 69;
  }
  // A git URL brings no compiled TypeScript if its scripts were blocked, and no compiler for it.
  const isCompiled =
    existsSync(`${root}dist/cli/main.js`) ||
    run(
      'npm',
      'exec',
      '--yes',
      '--package=typescript@6',
      '--',
      'tsc',
      '--noCheck',
      '--types',
      'null',
    );
  const cmakeJs = createRequire(import.meta.url).resolve('cmake-js/bin/cmake-js');
  return isCompiled && run(process.execPath, cmakeJs, 'build', '--log-level', 'warn') ? 0 : 69;
}
