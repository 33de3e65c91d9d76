// Builds and installs the C library as its users do: with plain CMake, and no Node.
import { execFileSync } from 'node:child_process';
import { rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('../..', import.meta.url));

export function setup(project) {
  const sanitizers = project.config.env?.NATIVE_SANITIZERS;
  const flags = sanitizers ? [`-fsanitize=${sanitizers}`, '-fno-sanitize-recover=all', '-g'] : [];
  // The folder lies as deep as `build`, so that a compiler cache can serve both.
  const folder = `${root}build-c-${sanitizers?.replace(',', '-') ?? 'plain'}`;
  const cmake = (...args) => execFileSync('cmake', args, { encoding: 'utf8', stdio: 'pipe' });
  const settings = sanitizers
    ? ['-DCMAKE_BUILD_TYPE=None', `-DCMAKE_CXX_FLAGS=-O1 ${flags.join(' ')}`]
    : [];
  cmake('-S', root, '-B', folder, '-DCMAKE_INSTALL_LIBDIR=lib', ...settings);
  cmake('--build', folder, '--parallel', String(availableParallelism()));
  const prefix = `${folder}/prefix`;
  rmSync(prefix, { recursive: true, force: true });
  cmake('--install', folder, '--prefix', prefix);
  project.provide('cLibrary', { prefix, flags });
}
