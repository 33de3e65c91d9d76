import { addon, type Handle } from '../addon.js';
import { DeviceTimeoutError } from '../errors.js';
import type { TrackedEvent } from '../sanitize/tracked.js';
import type { Context } from './context.js';
import type { Progress } from './progress.js';

/** @internal */
export interface Recording {
  context: Context;
  handle: Handle<'fence'>;
  progress: Progress;
  tick: number;
  event: TrackedEvent | undefined;
  /** The work before it, in words. */
  awaited: string;
}

/** An event: a point in a stream, from `Stream.record`. */
export class Fence {
  /** @internal The latest. A wait keeps the one that it started with. */
  recording: Recording;

  /** @internal */
  constructor(recording: Recording) {
    this.recording = recording;
  }

  /** Whether the host has yet to wait for the work before it. That work may well have run. */
  get pending(): boolean {
    return this.recording.progress.isPending(this.recording.tick);
  }

  /** Resolves once the work before it is done. Rejects with `DeviceError` if that fails or hangs. */
  async wait(): Promise<void> {
    await this.recording.context.call('Fence.wait', () => this.reach());
  }

  /** Whether the work before it is done, without waiting for more. Success counts as a wait. */
  async poll(): Promise<boolean> {
    return this.recording.context.call('Fence.poll', async () => {
      if (!addon().pollFence(this.recording.handle)) return false;
      await this.reach();
      return true;
    });
  }

  /** @internal Also works while the device is being disposed. */
  async reach(): Promise<void> {
    const { context, handle, progress, tick, event, awaited } = this.recording;
    const credit = (): void => {
      progress.settle(tick);
      if (event) context.sanitizer?.host.wait(event);
    };
    try {
      await addon().waitFence(handle);
    } catch (error) {
      if (error instanceof DeviceTimeoutError) {
        throw new DeviceTimeoutError(`${awaited} is ${error.message}; see wait_timeout_ms`);
      }
      credit(); // Work that failed is over too.
      throw error;
    }
    credit();
  }
}
