import { HostfenceError } from '../../errors.js';
import { isUsersFrame, usersFramesOf } from '../../sanitize/call.js';
import { RaceError } from '../../sanitize/race-error.js';

/** The stack that each error had before it was given a caller's frames. */
const ownStacks = new WeakMap<Error, string>();

/** The user's frames in an error may be another caller's, or only part of this caller's. */
function withoutUsersFrames({ stack = '', message }: Error): string {
  // A compiler's message may have lines that look like frames.
  const end = stack.includes(message) ? stack.indexOf(message) + message.length : 0;
  const [header = '', ...frames] = stack.slice(end).split('\n    at ');
  const own = frames.filter((frame) => !isUsersFrame(frame));
  return [stack.slice(0, end) + header, ...own].join('\n    at ');
}

function copyOf(error: HostfenceError): HostfenceError {
  const Kind = error.constructor as typeof HostfenceError;
  const options = 'cause' in error ? { cause: error.cause } : {};
  return Object.assign(new Kind(error.message, options), error);
}

/** Where the user made a call. By the time a queued call fails, that stack is gone. */
export class CallSite {
  declare readonly stack: string;

  constructor() {
    // V8 formats the frames only if they are read.
    Error.captureStackTrace(this, CallSite);
  }

  /** The error to reject this call with. One that is not hostfence's own is left as it is. */
  blame(error: unknown): unknown {
    // A race has both of its stacks in its message.
    if (!(error instanceof HostfenceError) || error instanceof RaceError) return error;
    const frames = usersFramesOf(this.stack);
    const known = ownStacks.get(error);
    const stack = known ?? withoutUsersFrames(error);
    // A stream's failure is thrown at every later call, and each caller needs its own frames.
    const own = known === undefined ? error : copyOf(error);
    ownStacks.set(own, stack);
    own.stack = [stack, ...frames].join('\n    at ');
    return own;
  }
}
