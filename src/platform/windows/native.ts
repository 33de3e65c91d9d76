import { addon, type Handle } from '../../addon.js';

/** What native/platform/windows/addon exports. */
interface WindowsAddon {
  /** These three give JSON. */
  readMemoryStatus(): string;
  readRegisteredAdapters(): string;
  readDxgiAdapters(): string;
  /** Gives the path in its 8.3 form, if the volume keeps that. For a missing file it is empty. */
  shortPathOf(path: string): string;
  addressOf(bytes: Uint8Array): number;
  createJob(pid: number): Handle<'job'>;
  /** Gives their ids as JSON. */
  processesIn(job: Handle<'job'>): string;
  endJob(job: Handle<'job'>): void;
}

export const native = (): WindowsAddon => addon<WindowsAddon>();
