import type { Handle } from '../addon.js';
import { DisposedError, UsageError } from '../errors.js';
import type { Sanitizer } from '../sanitize/sanitizer.js';
import { during } from '../sanitize/session.js';

/** What a device shares with its buffers, streams and fences. */
export class Context {
  disposed = false;

  constructor(
    readonly name: string,
    readonly handle: Handle<'device'>,
    readonly sanitizer: Sanitizer | undefined,
  ) {}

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
