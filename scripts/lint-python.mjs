// Checks the format of all Python, tests too, and lints it. With --write, mends what it can.
// With --types, checks the types of the hook instead.
import { spawnSync } from 'node:child_process';
import { pythonToolsPrefix } from './tools.mjs';

function check(program, ...args) {
  const { status } = spawnSync(`${pythonToolsPrefix()}/bin/${program}`, args, { stdio: 'inherit' });
  if (status !== 0) process.exitCode = 1;
}

if (process.argv.includes('--types')) {
  check('mypy', '--config-file', 'python/mypy.toml', '--no-error-summary');
} else if (process.argv.includes('--write')) {
  check('ruff', 'format', '--quiet');
  check('ruff', 'check', '--quiet', '--fix');
} else {
  check('ruff', 'format', '--quiet', '--diff');
  check('ruff', 'check', '--quiet');
}
