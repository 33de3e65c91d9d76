import { type ExecFileException, execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { CompileError } from '../../errors.js';
import { onFile } from '../../files.js';
import { killedAfter, toolchain, usersCacheFolder } from '../../platform/index.js';
import { resolveOptions } from '../../sanitize/options.js';
import { type Compiler, compilerFor, type Target } from './compilers.js';
import { type CustomKernel, moduleSource } from './source.js';

const mostMinutes = 5;

function cacheFolder(): string {
  return resolve(resolveOptions().cacheDir || join(usersCacheFolder(), 'hostfence'));
}

function cacheKey(compiler: Compiler, source: string): string {
  const { size, mtimeMs } = onFile('read', compiler.identity, () => statSync(compiler.identity));
  // A home folder can be shared by machines of several kinds.
  const parts = [
    process.arch,
    compiler.identity,
    size,
    mtimeMs,
    compiler.arguments('', ''),
    source,
  ];
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex');
}

function describeFailure({ killed, signal, stdout, stderr, message }: ExecFileException): string {
  if (killed) return `took over ${mostMinutes} minutes`;
  const output = `${stdout ?? ''}${stderr ?? ''}`.trim();
  if (signal) return `crashed with ${signal}${output && `:\n${output}`}`;
  return `failed:\n${output || message}`;
}

/** Compiles a user's kernel, or the built-in ones, unless the cache has them. Gives the file. */
export async function compileModule(
  target: Target,
  custom: CustomKernel | undefined,
): Promise<string> {
  const compiler = compilerFor(target);
  const source = moduleSource(custom, target.kind !== 'virtual');
  const folder = cacheFolder();
  const suffix = target.kind === 'virtual' ? toolchain.moduleSuffix : '';
  const cached = join(folder, cacheKey(compiler, source) + suffix);
  if (existsSync(cached)) return cached;

  const scratch = onFile('write', `${folder} (see cache_dir)`, () => {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    return mkdtempSync(`${cached}-`);
  });
  try {
    const [input, output] = [join(scratch, 'source'), join(scratch, `output${suffix}`)];
    onFile('write', input, () => writeFileSync(input, source));
    const limits = { ...killedAfter(mostMinutes * 60_000), maxBuffer: Infinity };
    await promisify(execFile)(compiler.program, compiler.arguments(input, output), limits).catch(
      (error) => {
        const what = custom ? `op '${custom.name}'` : 'the built-in kernels';
        throw new CompileError(
          `compiling ${what} for ${target.architecture}, ${compiler.name} ${describeFailure(error)}`,
        );
      },
    );
    // Other processes share the cache, and must see the whole file or none.
    onFile('write', cached, () => renameSync(output, cached));
    return cached;
  } finally {
    rmSync(scratch, { recursive: true, force: true });
  }
}
