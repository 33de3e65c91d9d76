import { printable } from '../../text.js';
import type { TraceRange } from '../trace/events.js';
import type { Entry } from '../trace/excerpts.js';

const mostRangesListed = 24;

function titleOfAccess(ranges: readonly TraceRange[], label: string, isRaw: boolean): string {
  const [first] = ranges;
  if (!first) return label || 'no access';
  const verb = ({ write }: TraceRange): string => (write ? 'write' : 'read');
  if (isRaw) return `raw ${verb(first)}`;
  if (ranges.length === 1) return `${verb(first)} ${first.label || first.buffer}`;
  if (ranges.length > 4) return `${label || 'work'} on ${ranges.length} ranges`;
  return label || ranges.map((range) => `${verb(range)} ${range.label || range.buffer}`).join(', ');
}

/** A few words for an entry's box. */
export function titleOf({ event }: Entry): string {
  if (event.op === 'access')
    return printable(titleOfAccess(event.ranges, event.label, event.notes.raw));
  if (event.op === 'free') return printable(`free ${event.buffer}`);
  if (event.op === 'sync') return printable(`sync ${event.stream ?? 'all streams'}`);
  return printable(`${event.op === 'wait' ? 'wait for' : 'record'} ${event.event}`);
}

function describeRange({
  write,
  buffer,
  offset,
  size,
  strides,
  label,
  tensor,
  by,
}: TraceRange): string {
  const extent = size === undefined ? `from byte ${offset} on` : `${size} bytes at ${offset}`;
  const repeats = strides.map(({ stride, count }) => `, ${count} times ${stride} apart`).join('');
  return `${write ? 'writes' : 'reads'} ${label && `'${label}' ${tensor && `(${tensor}) `}in `}${buffer}: ${extent}${repeats}${by && `, by ${by}`}`;
}

/** All that the trace says of an entry, in lines. */
export function detailsOf(entry: Entry): string {
  const { event, line, laneName, submit, record } = entry;
  const lines = [
    titleOf(entry),
    `on ${laneName}${submit ? `, submit ${submit}` : ''}, at trace line ${line}`,
  ];
  if (record) lines.push(`recorded on ${record.laneName}, at trace line ${record.line}`);
  if (event.op === 'access') {
    const more = event.ranges.length - mostRangesListed;
    lines.push('', ...event.ranges.slice(0, mostRangesListed).map(describeRange));
    if (more > 0) lines.push(`and ${more} more`);
  }
  if ('notes' in event) {
    const { call, stack } = event.notes;
    lines.push('', ...(call ? [`in ${call}`] : []), ...stack.map((frame, i) => `#${i} ${frame}`));
  }
  return lines.map(printable).join('\n').trimEnd();
}
