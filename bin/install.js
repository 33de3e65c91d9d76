// The package's install script.
import { existsSync } from 'node:fs';
import { build } from './build.js';

// To install a git URL, a package manager first installs in a clone, only so that it can pack that.
// Then it installs what it has packed, which is the build that counts.
const isClone = existsSync(new URL('../test', import.meta.url));
if (!(isClone && process.env._PACOTE_NO_PREPARE_)) process.exitCode = build();
