import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));
export const hostfence = [process.execPath, `${root}dist/cli/main.js`];

/** Gives the program's standard output, and throws unless it succeeds. */
export function outputOf([program, ...args]: readonly string[], env = {}): string {
  const { status, signal, error, stdout, stderr } = spawnSync(program as string, args, {
    cwd: root,
    env: { ...process.env, ...env },
    encoding: 'utf8',
    maxBuffer: Infinity,
  });
  if (status === 0) return stdout;
  throw new Error(`${program} ${args.join(' ')} failed (${error ?? signal ?? status})\n${stderr}`);
}

/** Builds a file of bench/programs into `folder`. */
export function compile(source: string, folder: string, flags: readonly string[]): string {
  const compiler = source.endsWith('.cpp') ? ['c++', '-std=c++20'] : ['cc'];
  const program = `${folder}/${source.split('.')[0]}`;
  outputOf([...compiler, '-O2', `bench/programs/${source}`, '-o', program, ...flags]);
  return program;
}

/** For a library of a conda prefix, which finds its own, newer, C++ runtime when it loads. */
export function linkedWith(prefix: string, ...libraries: string[]): string[] {
  return [
    '-Wl,--no-as-needed,--allow-shlib-undefined',
    `-Wl,-rpath,${prefix}/lib`,
    ...libraries.map((library) => `${prefix}/lib/lib${library}.so`),
  ];
}
