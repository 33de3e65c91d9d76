import { execFileSync, spawnSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildForWindows, windowsBuild, windowsPrebuilds } from '../../scripts/build-windows.mjs';
import { windowsLlamaPrefix, windowsNodePrefix } from '../../scripts/tools.mjs';
import { drive, installed, wineEnvironment, winePrefix } from './paths.js';

const root = fileURLToPath(new URL('../..', import.meta.url));
const quietly = { env: wineEnvironment, stdio: 'ignore' };

function createMachine() {
  const stamp = `${winePrefix}/.ready`;
  if (existsSync(stamp)) return;
  rmSync(winePrefix, { recursive: true, force: true });
  mkdirSync(winePrefix);
  // Node refuses to start on the older Windows that Wine poses as by default.
  for (const command of [
    ['wineboot', '-i'],
    ['winecfg', '-v', 'win10'],
  ])
    execFileSync('wine', command, quietly);
  execFileSync('wineserver', ['-w'], quietly);
  rmSync(`${winePrefix}/dosdevices/z:`);
  symlinkSync('../../drive', `${winePrefix}/dosdevices/w:`);
  writeFileSync(stamp, '');
}

/** Lays the package out as a release has it. */
function fillDrive() {
  rmSync(drive, { recursive: true, force: true });
  for (const part of ['package.json', 'bin', 'dist', 'native/device'])
    cpSync(`${root}${part}`, `${installed}/${part}`, { recursive: true });
  for (const name of windowsPrebuilds)
    cpSync(`${windowsBuild}/Release/${name}`, `${installed}/prebuilds/win32-x64/${name}`);
  symlinkSync(`${root}node_modules`, `${drive}/node_modules`);
  symlinkSync(windowsNodePrefix(), `${drive}/node`);
  symlinkSync(windowsLlamaPrefix(), `${drive}/llama`);
}

export function setup() {
  buildForWindows('stand_in_hip', 'stand_in_cuda');
  fillDrive();
  createMachine();
  // The server is this prefix's own. While it stays, a program starts in a fifth of the time.
  execFileSync('wineserver', ['-p'], quietly);
  execFileSync('wine', ['cmd', '/c', 'exit'], quietly);
  return () => spawnSync('wineserver', ['-k'], quietly);
}
