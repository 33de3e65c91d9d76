#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command, CommanderError } from 'commander';
import { packageRoot } from '../addon.js';
import { BuildError, CompileError, DeviceError, HostfenceError } from '../errors.js';
import { exitCodes } from '../exit-codes.js';
import { addDemoCommand } from './demo.js';
import { addEnvCommand } from './env.js';
import { addFuzzCommand } from './fuzz.js';
import { addModelCommand } from './model.js';
import { tell } from './output.js';
import { addRunCommand } from './run.js';
import { addSelftestCommand } from './selftest.js';

const { version, description } = JSON.parse(readFileSync(`${packageRoot}package.json`, 'utf8'));
const program = new Command('hostfence')
  .description(description)
  .version(version)
  .enablePositionalOptions()
  .configureOutput({ outputError: (text, write) => write(text.replace(/^error:/, 'hostfence:')) })
  .exitOverride();
addDemoCommand(program);
addRunCommand(program);
addEnvCommand(program);
addFuzzCommand(program);
addSelftestCommand(program);
addModelCommand(program);

// A reader such as `head` may stop early, which changes nothing about the verdict.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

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
