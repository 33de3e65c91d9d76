import { addon, type Handle } from '../addon.js';
import { DisposedError, UsageError } from '../errors.js';
import type { Sanitizer } from '../sanitize/sanitizer.js';
import { during } from '../sanitize/session.js';
import { Modules } from './kernels/modules.js';

export interface DeviceInfo {
  kind: 'virtual' | 'hip' | 'cuda';
  /** The model, as the runtime names it. */
  description: string;
  /** What kernels are compiled for, such as `gfx1151`. */
  architecture: string;
  /** Such as `HIP 7.2`. */
  runtime: string;
  /** The path of the runtime's library. */
  library: string;
  /** Whether it shares the host's memory. */
  integrated: boolean;
}

/** What a device shares with its buffers, streams and fences. */
export class Context {
  readonly name: string;
  readonly info: DeviceInfo;
  readonly modules: Modules;
  disposed = false;

  constructor(
    kind: DeviceInfo['kind'],
    readonly handle: Handle<'device'>,
    readonly sanitizer: Sanitizer | undefined,
  ) {
    const { name, ...info } = JSON.parse(addon().describeDevice(handle));
    this.name = name;
    this.info = Object.freeze({ kind, ...info });
    this.modules = new Modules(this.info, (image) => {
      this.requireOpen();
      return addon().loadModule(handle, image);
    });
  }

  /** Runs `body` as the user's call `name`, on a device that is still open. */
  call<T>(name: string, body: () => T): T {
    this.requireOpen();
    return during(this.sanitizer?.session, name, body);
  }

  requireOpen(): void {
    if (this.disposed) throw new DisposedError(`device ${this.name} is disposed`);
  }

  requireOwn(what: string, owner: Context): void {
    if (owner !== this) throw new UsageError(`${what} belongs to another device`);
  }
}
