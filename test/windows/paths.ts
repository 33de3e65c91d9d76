// The machine that Wine makes up. Its drive W: has all that the tests use, and it has no drive Z:, by
// which a program could read Linux's /proc.
import { relative } from 'node:path';
import { windowsBuild } from '../../scripts/build-windows.mjs';

export const winePrefix = `${windowsBuild}/wine`;
export const drive = `${windowsBuild}/drive`;
/** Users' folders have spaces, and letters that no ANSI code page has together. */
export const installed = `${drive}/Zoë 张/hostfence`;

export const onDrive = (path) => `W:\\${relative(drive, path).replaceAll('/', '\\')}`;

/** Wine hands its own environment on, so it gets only what it needs. */
export const wineEnvironment = {
  PATH: process.env.PATH,
  HOME: winePrefix,
  LC_ALL: 'C.UTF-8',
  WINEPREFIX: winePrefix,
  WINEARCH: 'win64',
  WINEDEBUG: '-all',
  // A crash would otherwise wait in Wine's debugger.
  WINEDLLOVERRIDES: 'mscoree,mshtml,winedbg.exe=',
};
