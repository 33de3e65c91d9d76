// All that hostfence needs of an operating system. Code outside this folder imports it from here.
// The folder `linux` says what each part is for, and another system's folder has the same parts.
import * as linux from './linux/index.js';
import * as windows from './windows/index.js';

export type { RuntimeChoice } from './linux/index.js';

type Platform = Omit<typeof linux, 'Descendants' | 'sharesOurGroup'> & {
  Descendants: new (
    marker: string,
    first: number | undefined,
  ) => Pick<linux.Descendants, keyof linux.Descendants>;
};

const platform: Platform = process.platform === 'win32' ? windows : linux;

export const {
  bytesKeptByDriver,
  checkedPreloadPath,
  commandLineOf,
  cudaLibraryName,
  deploymentAdvice,
  Descendants,
  dropFromCache,
  endAs,
  findHipLibraries,
  forwardSignals,
  hiprtcBeside,
  isGpuPresent,
  isSystemLibrary,
  letOthers,
  openAtOnce,
  preloadName,
  preloadPath,
  preloadVariables,
  programFileOf,
  readHost,
  readSystem,
  refusesDirectIo,
  removeOpenFolder,
  reopen,
  searchMarginBytes,
  settingWriters,
  spareTemporaryFolders,
  startWatchdog,
  toolchain,
  usersCacheFolder,
  whyGpuIsClosed,
  whyNeverAttached,
} = platform;

/** Options for a child process that even a hung one cannot outlast. */
export const killedAfter = (timeout: number) => ({ timeout, killSignal: 'SIGKILL' }) as const;
