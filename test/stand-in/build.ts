import { execFileSync } from 'node:child_process';
import { buildFolder } from './paths.js';

export function setup() {
  const targets = ['--target', 'stand_in_hip', 'stand_in_cuda'];
  execFileSync('cmake', ['--build', buildFolder, '--parallel', ...targets], { encoding: 'utf8' });
}
