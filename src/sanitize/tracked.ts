import { addon, type Handle } from '../addon.js';
import { UsageError } from '../errors.js';
import { Packet } from '../packet.js';
import { requireCount, requireInstance, requireOptions, requireString } from '../validate.js';
import { asCall } from './call.js';
import { type CheckedRange, putRange } from './packed-range.js';
import type { Session } from './session.js';

/** The bytes of one buffer that an access touches. */
export interface Footprint {
  buffer: TrackedBuffer;
  /** @defaultValue 0 */
  offset?: number;
  /** The size of one piece. By default, the rest of the buffer. */
  size?: number;
  /** Up to four dimensions along which the piece repeats: `count` times, `stride` bytes apart. */
  strides?: readonly { stride: number; count: number }[];
  /** Only some of these bytes are touched, and which is not known. */
  approximate?: boolean;
  /** Replaces the access's label for these bytes. */
  label?: string;
}

export interface Access {
  reads?: readonly Footprint[];
  writes?: readonly Footprint[];
  /** Names the data in reports. */
  label?: string;
  /** Names the work in reports. */
  op?: string;
}

const forgetWhenCollected = new FinalizationRegistry<{ session: Session; id: number }>(
  ({ session, id }) => addon().forgetBuffer(session.handle, id),
);

/** A buffer that a sanitizer knows of. */
export class TrackedBuffer {
  /** @internal */
  readonly session: Session;
  /** @internal */
  readonly id: number;
  /** @internal The addon holds a guarded array only weakly. */
  guarded: Uint8Array | undefined;
  readonly size: number;

  /** @internal */
  constructor(session: Session, name: string, size: number) {
    this.session = session;
    this.size = requireCount('a size', size);
    this.id = addon().addBuffer(session.handle, requireString('a name', name), size);
    forgetWhenCollected.register(this, { session, id: this.id });
  }

  /** @internal The advice for a race of a host access that a call declares. */
  advise(fix: string): void {
    addon().noteFix(this.session.handle, this.id, fix);
  }

  /** @internal The call that is under way gives out a raw view, whose races get this advice. */
  noteView(label: string, fix: string): void {
    asCall('map', (call) => addon().noteView(this.session.handle, this.id, label, call, fix));
  }

  /** Declares that the host frees it. */
  free(): void {
    this.session.step('free', (call) => addon().free(this.session.handle, this.id, call));
  }
}

/** A point in a stream. */
export class TrackedEvent {
  /** @internal */
  readonly session: Session;
  /** @internal */
  readonly clock: Handle<'clock'>;

  /** @internal */
  constructor(session: Session, clock: Handle<'clock'>) {
    this.session = session;
    this.clock = clock;
  }
}

function checked(session: Session, access: Access, part: Footprint, write: boolean): CheckedRange {
  requireOptions(part, ['buffer', 'offset', 'size', 'strides', 'approximate', 'label'], 'a range');
  const { buffer, offset = 0, strides = [] } = part;
  requireInstance("a range's buffer", buffer, TrackedBuffer);
  if (buffer.session !== session) throw new UsageError('the buffer belongs to another sanitizer');
  return {
    write,
    offset: requireCount('an offset', offset),
    size: requireCount('a size', part.size ?? buffer.size - offset),
    strides: strides.map(({ stride, count }) => ({
      stride: requireCount('a stride', stride),
      count: requireCount('a count', count),
    })),
    approximate: Boolean(part.approximate),
    label: requireString('a label', part.label ?? access.label ?? ''),
    by: requireString('an op', access.op ?? ''),
  };
}

/** @internal Converts accesses once, for work that is submitted many times. */
export function prepareAccesses(session: Session, accesses: Access[]): Handle<'accesses'> {
  const packet = new Packet();
  const put = (access: Access, part: Footprint, write: boolean): void => {
    const range = checked(session, access, part, write);
    putRange(packet.put(part.buffer.id), range);
  };
  for (const access of accesses) {
    const { reads = [], writes = [] } = requireOptions(
      access,
      ['reads', 'writes', 'label', 'op'],
      'an access',
    );
    for (const part of reads) put(access, part, false);
    for (const part of writes) put(access, part, true);
  }
  return addon().createAccesses(packet.contents);
}

/** The host, or a stream. */
export class Actor {
  /** @internal */
  protected readonly session: Session;
  /** @internal The host's id is 0. */
  protected readonly id: number;

  /** @internal */
  constructor(session: Session, id: number) {
    this.session = session;
    this.id = id;
  }

  /**
   * Declares an access, before it is made or submitted. If it races, this throws `RaceError` and
   * the access counts as never made.
   */
  access(access: Access): void {
    this.accessPrepared(prepareAccesses(this.session, [access]));
  }

  /** @internal */
  accessPrepared(accesses: Handle<'accesses'>): void {
    const { session, id } = this;
    session.step('access', (call) => addon().access(session.handle, id, accesses, call));
  }

  /** Orders all that follows here after `event`. For the host, declare it once the wait is over. */
  wait(event: TrackedEvent): void {
    const { session, id } = this;
    requireInstance('an event', event, TrackedEvent);
    if (event.session !== session) throw new UsageError('the event belongs to another sanitizer');
    session.step('wait', (call) => addon().waitClock(session.handle, id, event.clock, call));
  }
}

/** An in-order queue of work that a sanitizer knows of. */
export class TrackedStream extends Actor {
  /** The point after all that has been declared on this stream. */
  record(): TrackedEvent {
    return new TrackedEvent(this.session, addon().recordClock(this.session.handle, this.id));
  }

  /** Ends the stream. This is no wait: its accesses stay pending. */
  close(): void {
    addon().closeStream(this.session.handle, this.id);
  }
}
