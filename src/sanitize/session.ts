import { addon, type Handle, type OptionOverrides } from '../addon.js';
import { asCall } from './call.js';
import { Unclaimed, watchOver } from './claims.js';
import { type Options, resolveOptions } from './options.js';
import { RaceError } from './race-error.js';
import { type Hit, parseHits } from './report.js';
import { watchCurrentTest, watchForClaim } from './test-runner.js';

let steps = 0;

/** Grows with every checked call on this thread. */
export const checkedCalls = (): number => steps;

/** One native sanitizer, and the step that turns its findings into errors. */
export class Session {
  readonly handle: Handle<'sanitizer'>;
  readonly options: Options;
  readonly unclaimed: Unclaimed;
  onFinding: (() => void) | undefined;
  onExit: (() => void) | undefined;
  /** Lets a fuzzer choose when each of the host's waits for a device is made. */
  holdWait: ((wait: () => Promise<void> | undefined) => Promise<void>) | undefined;

  constructor(overrides: OptionOverrides, isShared: boolean) {
    this.options = resolveOptions(overrides);
    this.handle = addon().createSanitizer(overrides, isShared);
    this.unclaimed = new Unclaimed(this.handle);
    watchOver(this);
  }

  /** Runs one native operation as the call `name`, and throws what it found. */
  step(name: string, operation: (call: Handle<'call'>) => void): void {
    steps += 1;
    watchCurrentTest();
    const first = this.#collect(name, operation);
    if (first && !this.options.keepGoing) throw new RaceError(first.finding, first.text);
  }

  /** Takes in raw accesses since the previous call, without throwing. */
  look(name: string): void {
    this.#collect(name, (call) => addon().lookEverywhere(this.handle, call));
  }

  finish(): void {
    asCall('the end of the process', (call) => addon().finish(this.handle, call));
    this.onExit?.();
  }

  #collect(name: string, operation: (call: Handle<'call'>) => void): Hit | undefined {
    asCall(name, operation);
    const taken = addon().takeHits(this.handle);
    if (taken === undefined) return undefined;
    const hits = parseHits(taken);
    for (const hit of hits) this.unclaimed.add(hit);
    if (this.options.abortOnError && !this.options.keepGoing) {
      this.finish();
      process.abort();
    }
    watchForClaim();
    this.onFinding?.();
    return hits[0];
  }
}

/** Runs `body` as the call `name`. With checking on, any raw access since the last call is reported first. */
export function during<T>(session: Session | undefined, name: string, body: () => T): T {
  if (!session) return body();
  return asCall(name, () => {
    session.step(name, (call) => addon().enter(session.handle, call));
    return body();
  });
}
