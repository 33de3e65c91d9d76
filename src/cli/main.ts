import { Command, CommanderError } from 'commander';
import { BuildError, CompileError, DeviceError, HostfenceError } from '../errors.js';
import { exitCodes } from '../exit-codes.js';
import { addCheckCommand } from './check.js';
import { addDemoCommand } from './demo.js';
import { addDoctorCommand } from './doctor.js';
import { addEnvCommand } from './env.js';
import { addFuzzCommand } from './fuzz.js';
import { addLoadCommand } from './load.js';
import { manifest } from './manifest.js';
import { addModelCommand } from './model.js';
import { tell } from './output.js';
import { addRunCommand } from './run.js';
import { addSelftestCommand } from './selftest.js';

const program = new Command('hostfence')
  .description(manifest.description)
  .version(manifest.version)
  .enablePositionalOptions()
  .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, 'hostfence:')) })
  .exitOverride();
addDemoCommand(program);
addRunCommand(program);
addEnvCommand(program);
addCheckCommand(program);
addFuzzCommand(program);
addSelftestCommand(program);
addLoadCommand(program);
addDoctorCommand(program);
addModelCommand(program);

// A reader such as `head` may stop early, which changes nothing about the verdict.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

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
    process.exitCode = nothingChecked ? exitCodes.nothingChecked : exitCodes.badInput;
  } else {
    throw error;
  }
}
