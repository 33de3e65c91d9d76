import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { newNodePrefix, packageManagersPrefix } from '../../scripts/tools.mjs';

/** Fills a folder with Node 24, npm 12 and pnpm 12, and gives it for the front of a PATH. */
export function newToolsIn(folder) {
  const modules = `${packageManagersPrefix()}/node_modules`;
  const links = {
    node: `${newNodePrefix()}/bin/node`,
    npm: `${modules}/npm/bin/npm-cli.js`,
    npx: `${modules}/npm/bin/npx-cli.js`,
    pnpm: `${modules}/@pnpm/exe.linux-x64/pnpm`,
  };
  if (existsSync(folder)) return folder;
  mkdirSync(folder);
  for (const [name, target] of Object.entries(links)) symlinkSync(target, `${folder}/${name}`);
  return folder;
}
