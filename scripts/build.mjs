// Installs and builds whatever is missing or stale. It uses only Node's own modules, because on a
// fresh clone nothing else is there yet.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

process.chdir(fileURLToPath(new URL('..', import.meta.url)));

/** Quiet unless it fails, and never on standard output, which belongs to the command that follows. */
function run(command, ...args) {
  const { status, error, stdout, stderr } = spawnSync(command, args, { maxBuffer: Infinity });
  if (status === 0) return;
  console.error(
    `${stdout ?? ''}${stderr ?? ''}\`${command} ${args.join(' ')}\` failed. ${error ?? ''}`,
  );
  process.exit(1);
}

const stamp = 'node_modules/.hostfence-lock-hash';
const lockHash = createHash('sha256').update(readFileSync('package-lock.json')).digest('hex');
if (!existsSync(stamp) || readFileSync(stamp, 'utf8') !== lockHash) {
  console.error('Installing dependencies');
  run('npm', 'ci', '--ignore-scripts', '--include=dev');
  writeFileSync(stamp, lockHash);
}

// cmake-js would take a folder that plain CMake has set up for its own, and build no addon.
const cache = 'build/CMakeCache.txt';
if (existsSync(cache) && !readFileSync(cache, 'utf8').includes('CMAKE_JS_VERSION')) {
  for (const path of [cache, 'build/CMakeFiles']) rmSync(path, { recursive: true, force: true });
}
if (!existsSync('build/Release/hostfence.node')) console.error('Building (a minute or two)');
run('node_modules/.bin/cmake-js', 'build');
run('node_modules/.bin/tsc', '--incremental', '--tsBuildInfoFile', 'dist/.tsbuildinfo');
