// How hostfence's library gets into a program that was not linked with it: ggml loads it as a backend.
import { existsSync } from 'node:fs';
import { isAbsolute, normalize } from 'node:path';
import { builtFile, notBuilt } from '../../addon.js';
import { DeviceError, UsageError } from '../../errors.js';
import { show } from '../../validate.js';
import type { RuntimeChoice } from '../linux/preload.js';
import { native } from './native.js';

export const preloadName: string = 'hostfence_preload.dll';

/** ggml reads its variable in the ANSI code page, which may lack a letter of the path. */
const inAscii = (path: string): string =>
  (/[^ -~]/.test(path) && native().shortPathOf(path)) || path;

export function preloadPath(): string {
  const library = normalize(builtFile(preloadName));
  if (!existsSync(library)) throw notBuilt(`${preloadName} is missing`);
  return inAscii(library);
}

export function checkedPreloadPath(library = preloadPath()): string {
  if (isAbsolute(library)) return inAscii(normalize(library));
  throw new UsageError(`GGML_BACKEND_PATH needs an absolute path, not ${show(library)}`);
}

/** The variable takes one library. hostfence's loads the one that it displaces, unless that is hostfence too. */
export function preloadVariables(library: string, runtimes: RuntimeChoice): Record<string, string> {
  if (runtimes.virtualCuda || runtimes.virtualHip || runtimes.checkRuntime) {
    throw new DeviceError(
      'nothing was checked: --virtual-cuda, --virtual-hip and --check-runtime work only on Linux',
    );
  }
  const given = process.env.GGML_BACKEND_PATH;
  const isUsers = given && !/(hostfence_preload|\\host\w*~\d+)\.dll$/i.test(given);
  return { GGML_BACKEND_PATH: library, ...(isUsers && { HOSTFENCE_GGML_BACKEND_PATH: given }) };
}

const wayToLoad =
  'A llama.cpp with a built-in backend loads others only if it is given --device, or LLAMA_ARG_DEVICE';

export const whyNeverAttached: string =
  `the program never loaded hostfence from GGML_BACKEND_PATH. ${wayToLoad}. ` +
  'A ggml that is linked statically can be checked only on Linux';

export const deploymentAdvice: string[] = [
  `a program that does not load the library runs unprotected. ${wayToLoad}, so name its device. It is protected once it logs "hostfence: attached to"`,
];
