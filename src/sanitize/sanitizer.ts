import { addon } from '../addon.js';
import { requireOptions, requireString } from '../validate.js';
import type { Finding, GuardKind, Report } from './report.js';
import { Session } from './session.js';
import { Actor, TrackedBuffer, TrackedStream } from './tracked.js';

/** Each but `trace` defaults to its value in `HOSTFENCE_OPTIONS`. */
export interface SanitizerOptions {
  /** Count findings instead of throwing `RaceError`. */
  keepGoing?: boolean;
  /** The strongest guard to use on raw accesses. */
  guard?: GuardKind;
  /** A file of findings to pass over. */
  suppressions?: string;
  /** A file to write a trace to, for `hostfence check`. */
  trace?: string;
}

/**
 * A happens-before checker over the host and any number of streams. One made here always checks,
 * whatever `SANITIZE` says. Pass it to `openDevice`, or declare accesses to it directly.
 *
 * Every finding makes the process exit with 66, caught or not, unless it is claimed.
 */
export class Sanitizer {
  /** @internal */
  readonly session: Session;
  readonly host: Actor;

  constructor(options?: SanitizerOptions);
  /** @internal The shared sanitizer is the one that `SANITIZE=1` turns on. */
  constructor(options: SanitizerOptions, isShared: boolean);
  constructor(options: SanitizerOptions = {}, isShared = false) {
    const keys = ['keepGoing', 'guard', 'suppressions', 'trace'] as const;
    const { keepGoing, guard, suppressions, trace = '' } = requireOptions(options, keys);
    this.session = new Session({ keep_going: keepGoing, guard, suppressions, trace }, isShared);
    this.host = new Actor(this.session, 0);
  }

  /**
   * Declares a buffer by its size, or by its memory. Raw writes to that memory are then watched by
   * the `compare` guard for as long as the result is referenced.
   */
  buffer(name: string, memory: number | ArrayBufferView): TrackedBuffer {
    if (!ArrayBuffer.isView(memory)) return new TrackedBuffer(this.session, name, memory);
    const buffer = new TrackedBuffer(this.session, name, memory.byteLength);
    buffer.guarded = new Uint8Array(memory.buffer, memory.byteOffset, memory.byteLength);
    addon().guardArray(this.session.handle, buffer.id, buffer.guarded);
    return buffer;
  }

  stream(name: string): TrackedStream {
    const id = addon().addStream(this.session.handle, requireString('a name', name));
    return new TrackedStream(this.session, id);
  }

  /** Returns the findings hit since the last claim, and marks them as expected. */
  claimFindings(): Finding[] {
    this.session.look('claimFindings');
    return this.session.unclaimed.claim();
  }

  /** Every finding so far, claimed or not. */
  report(): Report {
    this.session.look('report');
    return JSON.parse(addon().report(this.session.handle));
  }
}
