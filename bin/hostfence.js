#!/usr/bin/env node
// Plain JavaScript, because it must run when nothing has been compiled.
import { existsSync } from 'node:fs';

const main = new URL('../dist/cli/main.js', import.meta.url);
if (existsSync(main)) {
  await import(main.href);
} else {
  console.error(
    'hostfence: it is not built, because it came from git with install scripts off. With CMake and ' +
      'a C++20 compiler installed, run `rm -r node_modules/hostfence && npm install ' +
      '--ignore-scripts=false`, or `npm run build` in a checkout',
  );
  process.exitCode = 69;
}
