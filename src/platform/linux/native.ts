import { addon } from '../../addon.js';

/** What native/platform/linux/addon exports. */
interface LinuxAddon {
  dropCache(descriptor: number, position: number, size: number): void;
  watchSenders(signal: number): void;
  wasSentByProcess(signal: number): boolean;
}

export const native = (): LinuxAddon => addon<LinuxAddon>();
