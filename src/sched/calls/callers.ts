// JavaScript gives a task no identity. What it does show, through promise hooks, is which promise
// each piece of code was waiting for, and so which earlier calls a caller has awaited.
import { promiseHooks } from 'node:v8';
import { type Burst, type Bursts, union } from './bursts.js';

/** What is known of the caller of one call. */
export interface Turn {
  readonly burst: Burst;
  readonly awaited: Bursts;
  /** Whether any other call was in flight when it was made. */
  readonly overlaps: boolean;
}

/** For each `await` or `then`: what it waits for, and what its code had awaited before. */
const continuations = new WeakMap<object, { parent: object; awaited: Bursts }>();
/** What had been awaited by the code that made a promise, and by the code that settled it. */
const behind = new WeakMap<object, Bursts>();
let awaitedNow: Bursts;
let burstNow: Burst | undefined;
let lastSerial = 0;
let watchers = 0;
let stopHooks: (() => void) | undefined;

const hooks = {
  init(promise: object, parent: object | undefined): void {
    if (parent) continuations.set(promise, { parent, awaited: awaitedNow });
    else if (awaitedNow) behind.set(promise, awaitedNow);
  },
  before(promise: object): void {
    const continuation = continuations.get(promise);
    continuations.delete(promise); // Or a long chain of `then` would keep all its promises alive.
    awaitedNow = continuation && union(continuation.awaited, behind.get(continuation.parent));
    burstNow = undefined;
  },
  after(): void {
    awaitedNow = burstNow = undefined;
  },
  settled(promise: object): void {
    if (awaitedNow) behind.set(promise, union(awaitedNow, behind.get(promise)));
  },
};

/**
 * Tells a scheduler's callers apart. The hooks slow every promise of the process, so they are on
 * only while a checked scheduler is open.
 */
export class Callers {
  constructor() {
    if (watchers++ === 0) stopHooks = promiseHooks.createHook(hooks) as () => void;
  }

  begin(overlaps: boolean): Turn {
    // Code that no promise has started, such as a timer's, has its burst ended by this one's hooks.
    if (!burstNow) void Promise.resolve().then(() => {});
    burstNow ??= { serial: ++lastSerial, unusedWrites: 0 };
    return { burst: burstNow, awaited: awaitedNow, overlaps };
  }

  /** The queue chains the calls of all callers, and none of that may rub off on an answer. */
  answer({ burst }: Turn, settle: () => void): void {
    const ofQueue = awaitedNow;
    awaitedNow = burst.unusedWrites > 0 ? burst : undefined;
    settle();
    awaitedNow = ofQueue;
  }

  close(): void {
    if (--watchers > 0) return;
    stopHooks?.();
    hooks.after();
  }
}
