#!/usr/bin/env node
// Plain JavaScript, because it must run when nothing has been compiled.
import { existsSync } from 'node:fs';

const main = new URL('../dist/cli/main.js', import.meta.url);
if (process.argv.length === 3 && process.argv[2] === 'build') {
  process.exitCode = (await import('./build.js')).build();
} else if (existsSync(main)) {
  await import(main.href);
} else {
  console.error(
    'hostfence: it is not built, because install scripts were off; run `npx hostfence build`',
  );
  process.exitCode = 69;
}
