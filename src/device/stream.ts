import { addon, type Handle } from '../addon.js';
import { DisposedError } from '../errors.js';
import type { TrackedBuffer, TrackedStream } from '../sanitize/tracked.js';
import { requireInstance, requireOptions } from '../validate.js';
import { DeviceBuffer } from './buffer.js';
import type { Context } from './context.js';
import { Fence } from './fence.js';
import type { Program } from './program.js';
import { Progress } from './progress.js';

export interface CopyRange {
  /** @defaultValue 0 */
  fromOffset?: number;
  /** @defaultValue 0 */
  toOffset?: number;
  /** By default, the rest of the source. */
  size?: number;
}

/** An in-order queue of device work. Only `synchronize` and `dispose` wait. */
export class Stream {
  readonly name: string;
  /** @internal */
  readonly progress: Progress = new Progress();
  readonly #context: Context;
  readonly #live: Set<Stream>;
  readonly #handle: Handle<'stream'>;
  readonly #tracked: TrackedStream | undefined;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(context: Context, live: Set<Stream>, name: string) {
    this.name = name;
    this.#context = context;
    this.#handle = addon().createStream(context.handle);
    this.#tracked = context.sanitizer?.stream(name);
    this.#live = live.add(this);
  }

  /** Queues a copy. Both buffers are in use until a later fence has been waited for. */
  copy(from: DeviceBuffer, to: DeviceBuffer, range: CopyRange = {}): void {
    this.#call('Stream.copy', () => {
      requireInstance('the source', from, DeviceBuffer);
      requireInstance('the target', to, DeviceBuffer);
      requireOptions('a range', range, ['fromOffset', 'toOffset', 'size']);
      const { fromOffset = 0, toOffset = 0, size = Math.max(0, from.size - fromOffset) } = range;
      const source = from.locate(this.#context, fromOffset, size);
      const target = to.locate(this.#context, toOffset, size);
      const part = ({ tracked, label }: DeviceBuffer, offset: number) => [
        { buffer: tracked as TrackedBuffer, label, offset, size },
      ];
      this.#tracked?.access({
        op: 'copy',
        reads: part(from, fromOffset),
        writes: part(to, toOffset),
      });
      addon().copy(this.#handle, source, target, size);
      this.progress.submit();
    });
  }

  /** @internal */
  launch(program: Program): void {
    this.#call('Stream.launch', () => {
      for (const buffer of program.buffers) buffer.locate(this.#context, 0, 0);
      if (program.accesses) this.#tracked?.accessPrepared(program.accesses);
      addon().launch(this.#handle, program.handle);
      this.progress.submit();
    });
  }

  /** The point after all that has been queued. */
  record(): Fence {
    return this.#call('Stream.record', () => this.#record());
  }

  /** Makes this stream's later work wait for `fence`. The host does not wait. */
  wait(fence: Fence): void {
    this.#call('Stream.wait', () => {
      requireInstance('the fence', fence, Fence);
      const { context, handle, progress, tick, event } = fence.recording;
      this.#context.requireOwn('the fence', context);
      addon().streamWait(this.#handle, handle);
      this.progress.submitWait(progress, tick);
      if (event) this.#tracked?.wait(event);
    });
  }

  /** Resolves once all that has been queued by now is done. */
  async synchronize(): Promise<void> {
    await this.#call('Stream.synchronize', () => this.#record().reach());
  }

  /** Waits for its work, then ends it. Rejects if that work failed and nothing had waited for it. */
  dispose(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    try {
      if (this.progress.isPending(this.progress.submitted)) await this.#record().reach();
    } finally {
      this.#tracked?.close();
      addon().release(this.#handle);
      this.#live.delete(this);
    }
  }

  #record(): Fence {
    return new Fence({
      context: this.#context,
      handle: addon().recordFence(this.#handle),
      progress: this.progress,
      tick: this.progress.submitted,
      event: this.#tracked?.record(),
    });
  }

  #call<T>(name: string, body: () => T): T {
    this.#context.requireOpen();
    if (this.#closing) throw new DisposedError(`stream ${this.name} is disposed`);
    return this.#context.call(name, body);
  }
}
