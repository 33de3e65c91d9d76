import { UsageError } from '../../errors.js';
import { parseEvent, type TraceEvent } from './events.js';
import { linesOf, TraceError, type TraceSource } from './lines.js';

/** How many events are kept on each side of a line of interest. */
const reach = 6;

/** One entry can be in each of a page's timelines, and one label on each of its ranges. */
const [longestText, mostFrames] = [500, 100];

const clipped = (text: string): string =>
  text.length > longestText ? `${text.slice(0, longestText)}…` : text;

function clipTexts(entry: Entry): Entry {
  const { event } = entry;
  entry.laneName = clipped(entry.laneName);
  if (event.op === 'free') event.buffer = clipped(event.buffer);
  if (event.op === 'access') {
    event.label = clipped(event.label);
    for (const range of event.ranges)
      for (const key of ['buffer', 'label', 'by', 'tensor'] as const)
        range[key] = clipped(range[key]);
  }
  if ('notes' in event) {
    event.notes.call = clipped(event.notes.call);
    event.notes.stack = event.notes.stack.slice(0, mostFrames).map(clipped);
  }
  return entry;
}

/** An event that has a place on a timeline. */
export interface Entry {
  line: number;
  /** The entry's number in the trace, by which a gap is measured. */
  index: number;
  /** Tells lanes apart, and is `host` for the host's. */
  lane: string;
  laneName: string;
  event: Exclude<TraceEvent, { op: 'header' | 'alloc' }>;
  /** For an access or a free on a stream: which of its submits it is, from 1. */
  submit?: number;
  /** For a wait: the record that it binds to, if that is kept too. */
  record?: Entry;
}

/** Steps in the order of the trace. */
export interface Excerpt {
  entries: Entry[];
  /** How many entries the whole trace has. */
  total: number;
}

class Collector {
  version = 1;
  readonly #anchors: ReadonlySet<number>;
  readonly #bufferNames = new Map<string, string>();
  readonly #submits = new Map<string, number>();
  /** This holds only the records that are kept, or may yet be. */
  readonly #records = new Map<string, Entry>();
  readonly #recent: Entry[] = [];
  readonly excerpt: Excerpt = { entries: [], total: 0 };
  #toKeep: number;

  constructor(anchors: ReadonlySet<number>) {
    this.#anchors = anchors;
    this.#toKeep = anchors.size === 0 ? 5 * reach : 0;
  }

  add(line: number, event: TraceEvent): void {
    if (event.op === 'header') {
      this.version = event.version;
      return;
    }
    if (event.op === 'alloc') {
      if (event.name === event.buffer) this.#bufferNames.delete(event.buffer);
      else this.#bufferNames.set(event.buffer, event.name);
      return;
    }
    const entry = this.#entryOf(line, event);
    this.#recent.push(entry);
    if (this.#anchors.has(line)) this.#toKeep = Math.max(this.#toKeep, reach + 1);
    if (this.#toKeep > 0) {
      this.#toKeep -= 1;
      this.excerpt.entries.push(...this.#recent.splice(0).map(clipTexts));
    } else if (this.#recent.length > reach) {
      const { event: old } = this.#recent[0] as Entry;
      const dropped = this.#recent.shift();
      if (old.op === 'record' && this.#records.get(old.event) === dropped)
        this.#records.delete(old.event);
    }
  }

  #entryOf(line: number, event: Entry['event']): Entry {
    const { on = 'host', onName = on } = 'actor' in event ? event.actor : {};
    const entry: Entry = { line, index: this.excerpt.total++, lane: on, laneName: onName, event };
    const named = event.op === 'access' ? event.ranges : event.op === 'free' ? [event] : [];
    for (const part of named) part.buffer = this.#bufferNames.get(part.buffer) ?? part.buffer;
    if (event.op === 'record') this.#records.set(event.event, entry);
    if (event.op === 'wait') entry.record = this.#records.get(event.event);
    if ('notes' in event && on !== 'host') {
      entry.submit = (this.#submits.get(on) ?? 0) + 1;
      if (!event.notes.refused) this.#submits.set(on, entry.submit);
    }
    return entry;
  }
}

/**
 * The entries around each of the `anchors`, which are lines, or with none the trace's first entries. It
 * ends quietly at bad input, which checking has reported.
 */
export async function readExcerpt(
  source: TraceSource,
  anchors: ReadonlySet<number>,
): Promise<Excerpt> {
  const collector = new Collector(anchors);
  try {
    for await (const { first, texts } of linesOf(source)) {
      for (const [i, text] of texts.entries()) {
        const event = parseEvent(text, collector.version);
        if (event) collector.add(first + i, event);
      }
    }
  } catch (error) {
    if (!(error instanceof UsageError || error instanceof TraceError)) throw error;
  }
  return collector.excerpt;
}

/** The part of an excerpt around some of its anchors. */
export function around(
  { entries, total }: Excerpt,
  lines: readonly (number | undefined)[],
): Excerpt {
  const centres = entries.filter(({ line }) => lines.includes(line));
  const isNear = (entry: Entry): boolean =>
    centres.some(({ index }) => Math.abs(entry.index - index) <= reach);
  return { entries: entries.filter(isNear), total };
}
