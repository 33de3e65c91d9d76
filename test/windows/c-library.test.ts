// The C library's DLL, under Wine.
import { symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { windowsBuild } from '../../scripts/build-windows.mjs';
import { races } from '../capi/races.js';
import { root } from '../support/processes.js';
import { compile, file, onWine, readJson } from './wine.js';

symlinkSync(`${windowsBuild}/hostfence.dll`, file('hostfence.dll'));
const flags = [`-I${root}native/include`, `${windowsBuild}/libhostfence.dll.a`, '-pthread'];
const program = compile(
  'test/capi/programs/races.c',
  'races.exe',
  '-Wl,--export-all-symbols',
  ...flags,
);

function checked(args, options = '') {
  const env = { SANITIZE: '1', HOSTFENCE_OPTIONS: `report=report.json:${options}` };
  return { ...onWine(program, args, env), ...readJson('report.json') };
}

describe.each(Object.entries(races))('%s', (name, { right, wrong = right, finding }) => {
  test('is wrong unchecked, is found checked, and has a clean twin', () => {
    expect(onWine(program, [name, 'racy'])).toMatchObject({ status: 0, stdout: `${wrong}\n` });
    const racy = checked([name, 'racy']);
    expect(racy).toMatchObject({ status: 66, findings: [finding] });
    expect(racy.findings[0].earlier.stack[0]).toContain('races.exe+0x');
    expect(checked([name, 'clean'])).toMatchObject({
      status: 0,
      stdout: `${right}\n`,
      stderr: '',
      findings: [],
    });
  });
});

test('a program that keeps going prints all its output, and exits 66', () => {
  expect(checked(['repeatedStore', 'racy'], 'keep_going=1')).toMatchObject({
    status: 66,
    stdout: '101\n',
    findings: [races.repeatedStore.finding],
  });
});

test('abort_on_error ends the program as a crash does', () => {
  const { status, findings } = checked(['trappedStore', 'racy'], 'abort_on_error=1');
  expect(findings).toMatchObject([races.trappedStore.finding]);
  expect([0, 66]).not.toContain(status);
});

test('suppressions are read from a file with CRLF and a name in any script', () => {
  file('忽略.txt', '# known\r\nwrite-after-read:source\r\n');
  expect(checked(['trappedStore', 'racy'], 'suppressions=忽略.txt')).toMatchObject({
    status: 0,
    findings: [],
    suppressions: [{ hits: 1 }],
  });
});

test("the example backend's race is found, and its ring mends it", () => {
  const example = compile('examples/c-backend/backend.c', 'backend.exe', ...flags);
  expect([[], ['ring']].map((args) => onWine(example, args, { SANITIZE: '1' }).status)).toEqual([
    66, 0,
  ]);
});
