import { Command, CommanderError } from 'commander';
import { BuildError, CompileError, DeviceError, HostfenceError } from '../errors.js';
import { exitCodes } from '../exit-codes.js';
import { fileError } from '../files.js';
import { examples } from './examples.js';
import { manifest } from './manifest.js';
import { tell } from './output.js';

/** Each is a module of this folder that exports `addCommand`. */
const commands = Object.keys(examples);

const program = new Command('hostfence')
  .description(manifest.description)
  .version(manifest.version)
  .enablePositionalOptions()
  .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, 'hostfence:')) })
  .exitOverride();
// Importing them all takes longer than most commands run, so only the help and its errors do.
const named = commands.filter((name) => name === process.argv[2]);
for (const name of named.length > 0 ? named : commands)
  (await import(`./${name}.js`)).addCommand(program);
for (const command of program.commands)
  command.addHelpText('after', ['\nExample:', ...(examples[command.name()] ?? [])].join('\n  '));

/** A finding stays the verdict, whatever goes wrong after it. */
function failWith(code: number): void {
  if (process.exitCode !== exitCodes.finding) process.exitCode = code;
}

let outputFailed = false;
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    // A reader such as `head` may stop early, which changes nothing about the verdict.
    if (error.code === 'EPIPE' || outputFailed) return;
    outputFailed = true;
    tell((fileError('write', 'the output', error) as Error).message);
  });
}
process.on('exit', () => outputFailed && failWith(exitCodes.badInput));

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : exitCodes.badInput;
  } else if (error instanceof HostfenceError) {
    // A compiler's output keeps its lines. Any other line break came from a name.
    for (const line of error instanceof CompileError ? error.message.split('\n') : [error.message])
      tell(line);
    const nothingChecked = [DeviceError, CompileError, BuildError].some(
      (type) => error instanceof type,
    );
    failWith(nothingChecked ? exitCodes.nothingChecked : exitCodes.badInput);
  } else if (process.exitCode === exitCodes.finding) {
    console.error(error);
  } else {
    throw error;
  }
}
