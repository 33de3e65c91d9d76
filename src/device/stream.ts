import { DisposedError, UsageError } from '../errors.js';
import type { TrackedBuffer, TrackedStream } from '../sanitize/tracked.js';
import { requireInstance, requireOptions } from '../validate.js';
import type { AdapterEvent, AdapterStream } from './adapter.js';
import { DeviceBuffer } from './buffer.js';
import { arePeers, type Context, refuseForeign } from './context.js';
import { Fence, type RecordedEvent } from './fence.js';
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
  readonly #stream: AdapterStream;
  readonly #tracked: TrackedStream | undefined;
  /** Recorded events share this map, so it is replaced and never changed. */
  #upstream: ReadonlyMap<Progress, RecordedEvent> = new Map();
  #lastWork = 'the start';
  #failure: unknown;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(context: Context, live: Set<Stream>, name: string) {
    this.name = name;
    this.#context = context;
    this.#stream = context.adapter.createStream();
    this.#tracked = context.sanitizer?.stream(name);
    this.#live = live.add(this);
  }

  /** Queues a copy. Both buffers are in use until a later fence has been waited for. */
  copy(from: DeviceBuffer, to: DeviceBuffer, range: CopyRange = {}): void {
    this.#call('Stream.copy', () => {
      requireInstance('the source', from, DeviceBuffer);
      requireInstance('the target', to, DeviceBuffer);
      requireOptions(range, ['fromOffset', 'toOffset', 'size'], 'a range');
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
      this.#submit(() => this.#stream.copy(source, target, size));
      this.progress.submit();
      this.#lastWork = `the copy of '${from.label}'`;
    });
  }

  /** @internal The program must be of this stream's device. Gives the fence after it. */
  launch(program: Program): Fence {
    return this.#call('Stream.launch', () => {
      program.requireLiveBuffers();
      if (program.accesses) this.#tracked?.accessPrepared(program.accesses);
      const ofAdapter = this.#submit(() => this.#stream.launch(program.prepared));
      this.progress.submit();
      this.#lastWork = program.description;
      return this.#fenceAt(ofAdapter);
    });
  }

  /**
   * The point after all that has been queued. Given a fence, moves that one here instead of making
   * a new one; waits that are already bound to it keep their old point.
   */
  record(fence?: Fence): Fence {
    return this.#call('Stream.record', () => {
      if (fence === undefined) return this.#record();
      requireInstance('the fence', fence, Fence);
      if (fence.event.context !== this.#context) {
        throw new UsageError('the fence belongs to another device');
      }
      fence.event = this.#record().event;
      return fence;
    });
  }

  /** Makes this stream's later work wait for `fence`, of this device or a peer. The host does not wait. */
  wait(fence: Fence): void {
    this.#call('Stream.wait', () => {
      requireInstance('the fence', fence, Fence);
      const { context, ofAdapter, progress, tick, tracked, awaited } = fence.event;
      if (!arePeers(this.#context, context)) refuseForeign('the fence', this.#context);
      this.#submit(() => this.#stream.wait(ofAdapter));
      this.#noteUpstream(fence.event);
      this.progress.submitWait(progress, tick);
      // Only the nearest wait is named, or a long chain of them would make a long string.
      this.#lastWork = `a wait for ${awaited.replace(/^a wait for /, '').slice(0, 200)}, queued`;
      if (tracked) this.#tracked?.wait(tracked);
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
    } catch (error) {
      this.#abandon(error);
      throw error;
    } finally {
      this.#tracked?.close();
      this.#stream.close();
      this.#live.delete(this);
    }
  }

  /** An adapter that refuses work may have queued part of it, so the stream can go no further. */
  #submit<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      this.#failure = error;
      this.#abandon(error);
      throw error;
    }
  }

  /**
   * Gives up on work that is lost or stuck, or touching its memory would pass for the caller's race.
   * That memory stays alive natively for as long as the work might still run.
   */
  #abandon(error: unknown): void {
    this.progress.abandon(error as Error);
    if (this.#tracked) this.#context.sanitizer?.host.wait(this.#tracked.record());
  }

  #noteUpstream(awaited: RecordedEvent): void {
    const matters = ({ progress, tick }: RecordedEvent) =>
      progress.isPending(tick) || progress.failure;
    const upstream = new Map([...this.#upstream].filter(([, other]) => matters(other)));
    for (const other of [awaited, ...awaited.upstream.values()]) {
      const isLater = other.tick > (upstream.get(other.progress)?.tick ?? 0);
      // An event is kept without its own upstream, or those of a long run would keep each other alive.
      if (isLater && other.progress !== this.progress)
        upstream.set(other.progress, { ...other, upstream: new Map() });
    }
    this.#upstream = upstream;
  }

  #record(): Fence {
    return this.#fenceAt(this.#submit(() => this.#stream.record()));
  }

  #fenceAt(ofAdapter: AdapterEvent): Fence {
    return new Fence({
      context: this.#context,
      ofAdapter,
      upstream: this.#upstream,
      progress: this.progress,
      tick: this.progress.submitted,
      tracked: this.#tracked?.record(),
      awaited: `${this.#lastWork} on ${this.name}`,
    });
  }

  #call<T>(name: string, body: () => T): T {
    this.#context.lifetime.requireOpen();
    if (this.#closing) throw new DisposedError(`stream ${this.name} is disposed`);
    if (this.#failure) throw this.#failure;
    return this.#context.lifetime.call(name, body);
  }
}
