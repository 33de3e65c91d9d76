import { DeviceTimeoutError } from '../errors.js';
import type { TrackedEvent } from '../sanitize/tracked.js';
import type { AdapterEvent } from './adapter.js';
import type { Context } from './context.js';
import type { Progress } from './progress.js';

/** @internal One point in a stream, as the adapter, the host's progress and the checker each know it. */
export interface RecordedEvent {
  context: Context;
  ofAdapter: AdapterEvent;
  /** The latest event of each other stream that this stream's work had waited for. */
  upstream: ReadonlyMap<Progress, RecordedEvent>;
  progress: Progress;
  tick: number;
  tracked: TrackedEvent | undefined;
  /** The work before the event, in words. */
  awaited: string;
}

/** An event: a point in a stream, from `Stream.record`. */
export class Fence {
  /** @internal Recording the fence again replaces its event. A wait keeps the one that it started with. */
  event: RecordedEvent;

  /** @internal */
  constructor(event: RecordedEvent) {
    this.event = event;
  }

  /** Whether the host has yet to wait for the work before it. That work may well have run. */
  get pending(): boolean {
    return this.event.progress.isPending(this.event.tick);
  }

  /** Resolves once the work before it is done. Rejects with `DeviceError` if that fails or hangs. */
  async wait(): Promise<void> {
    await this.event.context.lifetime.call('Fence.wait', () => this.reach());
  }

  /** Whether the work before it is done, without waiting for more. Success counts as a wait. */
  async poll(): Promise<boolean> {
    return this.event.context.lifetime.call('Fence.poll', async () => {
      if (!(await this.event.ofAdapter.poll())) return false;
      await this.reach();
      return true;
    });
  }

  /** @internal Waits for the fence, even while its device is being disposed. */
  async reach(): Promise<void> {
    const { event } = this;
    const { context, ofAdapter, upstream, progress, tick, tracked, awaited } = event;
    const holdWait = context.sanitizer?.session.holdWait;
    const credit = (): void => {
      if (tracked) context.sanitizer?.host.wait(tracked);
    };
    try {
      await (holdWait ? holdWait(() => ofAdapter.wait()) : ofAdapter.wait());
      // The upstream events are reached already, but a GPU's failure is known only to its own events.
      for (const other of upstream.values()) await other.ofAdapter.wait();
    } catch (error) {
      if (error instanceof DeviceTimeoutError) {
        throw new DeviceTimeoutError(`${awaited} is ${error.message}; see wait_timeout_ms`);
      }
      progress.fail(tick, error as Error);
      credit(); // Work that failed is over too.
      throw error;
    }
    for (const other of [event, ...upstream.values()])
      other.progress.requireNotAbandoned(other.tick);
    progress.settle(tick);
    credit();
  }
}
