import { execFileSync } from 'node:child_process';
import { buildFolder } from './paths.js';

export function setup() {
  const targets = ['--target', 'stand_in_hip', 'stand_in_cuda'];
  // A sanitizer's runtime may be preloaded for Node, and CMake hangs under ThreadSanitizer's.
  const env = { ...process.env, LD_PRELOAD: undefined };
  execFileSync('cmake', ['--build', buildFolder, '--parallel', ...targets], {
    encoding: 'utf8',
    env,
  });
}
