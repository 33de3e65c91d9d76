// Findings in a few words, for the renderers that start from the JSON report. Users' text in the
// results is printable, and not yet escaped for any format.
import { counted, printable } from '../../text.js';
import type { Finding, FindingSide, Report } from '../report.js';

const actorOf = ({ on }: FindingSide): string => (on === 'host' ? 'the host' : printable(on));

const asSentence = (text: string): string =>
  `${printable(text).replace(/^./, (first) => first.toUpperCase())}.`;

export function headlineOf({ kind, buffer, offset, size, count }: Finding): string {
  const times = count > 1 ? `, ${count} times` : '';
  return `${kind} on ${printable(buffer)}, bytes [${offset}, ${offset + size})${times}`;
}

export function describeSide(side: FindingSide, isRaw = false): string {
  const through = side.view ? `, through the view of '${printable(side.view.label)}'` : '';
  if (isRaw) return `raw ${side.access} on the host${through}`;
  const label = side.label && ` of '${printable(side.label)}'`;
  const op = side.op ? ` by ${printable(side.op)}` : '';
  return `${side.access}${label}${op} on ${actorOf(side)}`;
}

/** How far the later side had synchronized. Empty for a use after free. */
export function orderOf({ earlier, later, cause }: Finding): string {
  if (cause) return asSentence(cause);
  if (earlier.submit === undefined) return '';
  const waited = later.waitedFor ? `submit ${later.waitedFor} only` : 'none of its submits';
  return `The ${earlier.access} is in submit ${earlier.submit} of ${actorOf(earlier)}, and ${actorOf(later)} had waited for ${waited}.`;
}

export function fixOf({ earlier, later, fix }: Finding): string {
  if (fix) return asSentence(fix);
  if (earlier.submit === undefined) return 'Free the buffer after its last use.';
  return `Before the ${later.access}, make ${actorOf(later)} wait for an event recorded on ${actorOf(earlier)} after submit ${earlier.submit}.`;
}

export function suppressionLines({ suppressions = [] }: Report): string[] {
  return suppressions.map(({ rule, line, hits }) => {
    const origin = line === 0 ? "built in, for llama.cpp's warm-up" : `line ${line}`;
    const name = `suppression ${printable(rule)} (${origin})`;
    return hits === 0 ? `unused ${name}` : `${name} had ${counted(hits, 'hit')}`;
  });
}

/** What a report admits to be missing from it, one sentence each. */
export function gapsIn({ lostFindings, dropped = [] }: Report): string[] {
  const lost = lostFindings ? [`the details of ${counted(lostFindings, 'finding')} were lost`] : [];
  const ignored = dropped.map(
    ({ call, cause, count, stack: [frame] }) =>
      `the check is incomplete: ${call} was ignored ${counted(count, 'time')}${frame ? `, first in ${frame}` : ''}: ${cause}`,
  );
  return [...lost, ...ignored];
}
