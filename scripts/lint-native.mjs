// Checks the format of all C and C++, tests too, and lints it. With --write, only formats it.
// A folder that the build compiles as one unit is linted as one, which takes a third of the time.
// With --each-file every file stands alone, and so must include what it uses.
import { execFile, execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { relative, resolve } from 'node:path';
import { promisify } from 'node:util';
import { mingw } from './build-windows.mjs';
import { clangPrefix, headerFlags, llamaPrefix } from './tools.mjs';

const bin = `${clangPrefix()}/bin`;
const files = ['native', 'test', 'examples', 'bench']
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => `${folder}/${name}`))
  .filter((file) => /\.(c|cpp|h|hpp)$/.test(file));

async function check(program, args) {
  try {
    await promisify(execFile)(`${bin}/${program}`, args, { maxBuffer: Infinity });
  } catch (error) {
    console.error(`${error.stdout}${error.stderr || error.message}`);
    process.exitCode = 1;
  }
}

// conda's clang looks for conda's GCC; the code is built against the system's.
const target = execFileSync('cc', ['-dumpmachine'], { encoding: 'utf8' }).trim();

/** Writes the commands for clang-tidy, and gives the units that take the place of some files. */
function writeCommands(eachFile) {
  const units = new Map();
  const commands = JSON.parse(readFileSync('build/compile_commands.json', 'utf8')).flatMap(
    (unit) => {
      if (!unit.file.includes('/Unity/')) return unit;
      const parts = [...readFileSync(unit.file, 'utf8').matchAll(/#include "(.*)"/g)].map(
        ([, file]) => file,
      );
      if (eachFile)
        return parts.map((file) => ({
          ...unit,
          file,
          command: unit.command.replace(unit.file, () => file),
        }));
      for (const part of parts) units.set(relative('.', part), relative('.', unit.file));
      return unit;
    },
  );
  // Many libraries share a file, and one of its commands will do.
  const distinct = new Map(commands.map((command) => [command.file, command]));
  mkdirSync('build/lint', { recursive: true });
  writeFileSync('build/lint/compile_commands.json', JSON.stringify([...distinct.values()]));
  return units;
}

const isForWindows = (file) => /^(native\/platform|test)\/windows\//.test(file);
const windowsUnit = 'build/lint/windows.cpp';

/** The build here has no commands for Windows's files. They are linted as one unit, on mingw-w64's headers. */
function addWindowsUnit(units) {
  const parts = files.filter((file) => isForWindows(file) && file.endsWith('.cpp'));
  writeFileSync(windowsUnit, parts.map((file) => `#include "${resolve(file)}"\n`).join(''));
  for (const part of parts) units.set(part, windowsUnit);
}

function windowsFlags(file) {
  const common = ['--target=x86_64-w64-mingw32', '--sysroot=/usr/x86_64-w64-mingw32'];
  if (file.endsWith('.c')) return [...common, '-isystem', `${llamaPrefix()}/include`];
  const library = execFileSync(mingw('g++-posix'), ['-print-file-name=include/c++'], {
    encoding: 'utf8',
  }).trim();
  const folders = [
    library,
    `${library}/x86_64-w64-mingw32`,
    'node_modules/node-addon-api',
    'node_modules/node-api-headers/include',
  ];
  return [
    ...common,
    ...[
      '-std=c++20',
      '-DHOSTFENCE_EXPORTS',
      '-DNAPI_CPP_EXCEPTIONS',
      `-I${resolve('native')}`,
      '-Inative/include',
    ],
    ...folders.flatMap((folder) => ['-isystem', folder]),
  ];
}

function tidyArguments(file) {
  if (file === windowsUnit || isForWindows(file))
    return ['--quiet', '--checks=-bugprone-suspicious-include', file, '--', ...windowsFlags(file)];
  const common = [
    '--quiet',
    `--extra-arg=--target=${target}`,
    '--extra-arg=--gcc-toolchain=/usr',
    file,
  ];
  if (file.startsWith('build/'))
    return [...common, '-p', 'build/lint', '--checks=-bugprone-suspicious-include'];
  if (/^(native|test\/stand-in)\//.test(file)) return [...common, '-p', 'build/lint'];
  if (/^(examples\/|test\/capi\/|bench\/programs\/uploads)/.test(file))
    return [...common, '--', '-Inative/include'];
  if (/^bench\/.*\.cpp$/.test(file))
    return [...common, '--', '-std=c++20', '-Inative', '-Inative/include'];
  if (file.endsWith('.cpp')) return [...common, '--', ...headerFlags()];
  return [...common, '--', '-isystem', `${llamaPrefix()}/include`];
}

if (process.argv.includes('--write')) {
  await check('clang-format', ['-i', ...files]);
} else {
  await check('clang-format', ['--dry-run', '--Werror', ...files]);
  const eachFile = process.argv.includes('--each-file');
  const units = writeCommands(eachFile);
  if (!eachFile) addWindowsUnit(units);
  const sources = files.filter((file) => !/\.h(pp)?$/.test(file));
  const queue = new Set(sources.map((file) => units.get(file) ?? file)).values();
  const work = async () => {
    for (const file of queue) await check('clang-tidy', tidyArguments(file));
  };
  await Promise.all(Array.from({ length: availableParallelism() }, work));
}
