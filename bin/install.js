// The package's install script.
import { existsSync } from 'node:fs';
import { build } from './build.js';

// To install a git URL, a package manager first installs in a clone, only so that it can pack that.
// Then it installs what it has packed, which is the build that counts.
const { _PACOTE_NO_PREPARE_, npm_config_user_agent: agent = '', npm_execpath = '' } = process.env;
const isNpmUnderPnpm = agent.startsWith('pnpm/') && npm_execpath.endsWith('npm-cli.js');
const isClone = existsSync(new URL('../test', import.meta.url));
if (!(isClone && (_PACOTE_NO_PREPARE_ || isNpmUnderPnpm))) process.exitCode = build();
