import type { Command } from 'commander';

/** The launcher in `bin` runs this command by itself, because it must work before this file is compiled. */
export function addCommand(program: Command): void {
  program
    .command('build')
    .description(
      'build hostfence from its sources, if its install script was blocked; it needs CMake and a C++20 compiler',
    )
    .action(async () => {
      const launcher = new URL('../../bin/build.js', import.meta.url);
      process.exitCode = (await import(launcher.href)).build();
    });
}
