import { UsageError } from '../../errors.js';
import { show } from '../../validate.js';
import type { Batch } from './batch.js';
import type { TraceEvent, TraceRange } from './events.js';

const mostStreams = 65_536;
/** Freed names are bounded, or a trace that names each allocation anew would take ever more memory. */
const mostFreed = 65_536;

interface Buffer {
  key: string;
  id: number;
  size: number;
  isFreed: boolean;
}

/** Looks up the names in one trace's events, and passes those on. Throws `UsageError`. */
export class Names {
  readonly #batch: Batch;
  readonly #buffers = new Map<string, Buffer>();
  readonly #streams = new Map([['host', 0]]);
  /** The latest frees, in a circle. */
  readonly #freed: Buffer[] = [];
  #frees = 0;
  #lastBuffer = 0;

  constructor(batch: Batch) {
    this.#batch = batch;
  }

  /** An event that is refused leaves no part of itself in the batch. */
  pass(event: Exclude<TraceEvent, { op: 'header' }>): void {
    const batch = this.#batch;
    if (event.op === 'access') {
      const ids = event.ranges.map((range) => this.#place(range));
      batch.access(this.#stream(event.actor.on, event.actor.onName), event.notes, ids.length);
      for (let i = 0; i < ids.length; i++)
        batch.range(ids[i] as number, event.ranges[i] as TraceRange);
    } else if (event.op === 'alloc') {
      this.#alloc(event.buffer, event.size, event.name);
    } else if (event.op === 'free') {
      const buffer = this.#buffer(event.buffer);
      batch.free(
        this.#stream(event.actor.on, event.actor.onName),
        buffer.id,
        event.guard,
        event.notes,
      );
      if (!event.notes.refused && !buffer.isFreed) this.#noteFreed(buffer);
    } else if (event.op !== 'sync') {
      batch.order(event.op, this.#stream(event.actor.on, event.actor.onName), event.event);
    } else if (event.stream !== 'host') {
      batch.sync(event.stream === undefined ? undefined : this.#stream(event.stream));
    }
  }

  #alloc(key: string, size: number, name: string): void {
    const old = this.#buffers.get(key);
    if (old && !old.isFreed)
      throw new UsageError(`buffer ${show(key)} is allocated again without a free`);
    if (old) this.#batch.forget(old.id);
    this.#buffers.set(key, { key, id: ++this.#lastBuffer, size, isFreed: false });
    this.#batch.alloc(size, name);
  }

  #noteFreed(buffer: Buffer): void {
    buffer.isFreed = true;
    const place = this.#frees++ % mostFreed;
    const oldest = this.#freed[place];
    this.#freed[place] = buffer;
    if (!oldest || this.#buffers.get(oldest.key) !== oldest) return;
    this.#buffers.delete(oldest.key);
    this.#batch.forget(oldest.id);
  }

  #buffer(key: string): Buffer {
    const buffer = this.#buffers.get(key);
    if (buffer) return buffer;
    const orForgotten =
      this.#frees > mostFreed ? `, or it was freed over ${mostFreed} frees ago` : '';
    throw new UsageError(`unknown buffer ${show(key)}: no alloc names it${orForgotten}`);
  }

  /** Fills in the range's size, and gives its buffer's number. */
  #place(range: TraceRange): number {
    const { id, key, size: available } = this.#buffer(range.buffer);
    const isGiven = range.size !== undefined;
    range.size ??= Math.max(0, available - range.offset);
    let end = range.offset + range.size;
    let isEmpty = isGiven && range.size === 0;
    for (const { stride, count } of range.strides) {
      end += stride * (count - 1);
      isEmpty ||= count === 0;
    }
    if (isEmpty || end <= available) return id;
    throw new UsageError(
      `bytes [${range.offset}, ${end}) are outside buffer ${show(key)} of ${available} bytes`,
    );
  }

  #stream(key: string, name = key): number {
    const known = this.#streams.get(key);
    if (known !== undefined) return known;
    if (this.#streams.size > mostStreams)
      throw new UsageError(`there are over ${mostStreams} streams`);
    this.#batch.stream(name);
    this.#streams.set(key, this.#streams.size);
    return this.#streams.size - 1;
  }
}
