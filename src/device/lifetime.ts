import { DisposedError } from '../errors.js';
import { during, type Session } from '../sanitize/session.js';
import { CallsInFlight } from './calls-in-flight.js';

/** Which calls a device still takes. While it is `closing`, it serves those in flight. */
export class Lifetime {
  /** The calls of the device's schedulers and loads, which its disposal waits for. */
  readonly callsInFlight: CallsInFlight = new CallsInFlight();
  /** Each ends a scheduler, which may use the device's memory from other devices' streams. */
  readonly dependents: Set<() => Promise<void>> = new Set();
  state: 'open' | 'closing' | 'disposed' = 'open';

  constructor(
    readonly device: string,
    readonly session: Session | undefined,
  ) {}

  /** Runs `body` as the user's call `name`, on a device that is still open. */
  call<T>(name: string, body: () => T): T {
    this.requireOpen();
    return during(this.session, name, body);
  }

  /** Runs a call that takes several steps, and that a later `dispose` must not cut short. */
  async callToTheEnd<T>(body: () => Promise<T>): Promise<T> {
    this.requireNotClosing();
    this.callsInFlight.begin();
    try {
      return await body();
    } finally {
      this.callsInFlight.end();
    }
  }

  requireOpen(): void {
    if (this.state === 'disposed') this.requireNotClosing();
  }

  requireNotClosing(): void {
    if (this.state !== 'open') throw new DisposedError(`device ${this.device} is disposed`);
  }
}
