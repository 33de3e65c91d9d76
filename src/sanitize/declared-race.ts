import { addon, type Handle } from '../addon.js';
import type { Span } from '../numbers.js';
import type { Session } from './session.js';

export interface DeclaredSide extends Span {
  readonly on: string;
  readonly access: 'read' | 'write';
  readonly label: string;
  readonly op: string;
  /** By default, the call that is under way. */
  readonly call?: Handle<'call'>;
}

/**
 * A race that the clocks cannot see, because it is between two callers or within one submit.
 */
export interface DeclaredRace extends Span {
  readonly buffer: string;
  readonly earlier: DeclaredSide;
  readonly later: DeclaredSide;
  readonly approximate?: boolean;
  /** The cause and the fix are sentences without their capital and full stop. */
  readonly cause: string;
  readonly fix: string;
}

/** Makes it a finding like any other, which may be thrown, suppressed or claimed. */
export function declareRace(session: Session, race: DeclaredRace): void {
  session.step('declare', (call) => addon().declareRace(session.handle, race, call));
}
