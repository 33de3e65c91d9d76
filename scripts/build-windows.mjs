// Builds the binaries for Windows into `build-windows`, with mingw-w64.
import { execFileSync } from 'node:child_process';
import { createRequire } from 'node:module';
import { availableParallelism } from 'node:os';
import { dirname } from 'node:path';
import { fileURLToPath } from 'node:url';
import which from 'which';

const root = fileURLToPath(new URL('..', import.meta.url));
export const windowsBuild = `${root}build-windows`;
export const mingw = (tool) => `x86_64-w64-mingw32-${tool}`;

const cmake = (...args) => execFileSync('cmake', args, { encoding: 'utf8', maxBuffer: Infinity });

export function configureForWindows() {
  if (!which.sync(mingw('g++-posix'), { nothrow: true }))
    throw new Error('mingw-w64 is missing; on Debian, install g++-mingw-w64-x86-64-posix');
  const require = createRequire(import.meta.url);
  const nodeApi = createRequire(require.resolve('cmake-js'))('node-api-headers');
  // cmake-js cannot build for another system, so this gives CMake what that would.
  const settings = {
    CMAKE_TOOLCHAIN_FILE: `${root}native/platform/windows/mingw.cmake`,
    CMAKE_JS_VERSION: require('cmake-js/package.json').version,
    CMAKE_JS_INC: `${nodeApi.include_dir};${dirname(require.resolve('node-addon-api'))}`,
    NODE_API_DEFINITIONS: nodeApi.def_paths.node_api_def,
    CMAKE_LIBRARY_OUTPUT_DIRECTORY: `${windowsBuild}/Release`,
    HOSTFENCE_PORTABLE: 'ON',
  };
  const flags = Object.entries(settings).map(([name, value]) => `-D${name}=${value}`);
  cmake('-S', root, '-B', windowsBuild, ...flags);
}

export function buildForWindows(...moreTargets) {
  configureForWindows();
  const jobs = ['--parallel', String(availableParallelism())];
  cmake('--build', windowsBuild, ...jobs, '--target', 'all', ...moreTargets);
}

/** The files of `build-windows/Release` that the npm package needs. */
export const windowsPrebuilds = ['hostfence.node', 'hostfence_preload.dll', 'hostfence_hiprtc.exe'];
