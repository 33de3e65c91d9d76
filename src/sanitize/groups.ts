// Findings, taken together by their cause. The native part decides which group a finding is in.
import { addon } from '../addon.js';
import { entryOf } from '../maps.js';
import { counted } from '../text.js';
import { parseFrame } from './render/frames.js';
import type { Finding, FindingSide, Group, Report } from './report.js';

const mostHitsNamed = 5;

/** A finding from an older release lacks the keys of its group. */
export function withGroup(finding: Finding): Finding {
  if (finding.group) return finding;
  const { earlier, later } = finding;
  const callOf = ({ call = '', stack }: FindingSide) => addon().createCall(call, stack);
  const again: Finding = JSON.parse(addon().groupFinding(finding, callOf(earlier), callOf(later)));
  const placed = (side: FindingSide, { caller, site }: FindingSide): FindingSide => ({
    ...side,
    caller,
    site,
  });
  return {
    ...finding,
    group: again.group,
    fingerprint: again.fingerprint,
    earlier: placed(earlier, again.earlier),
    later: placed(later, again.later),
  };
}

/** `hitsOf` tells who had the findings of one group. */
export function groupsOf(
  findings: readonly Finding[],
  hitsOf: (group: string) => Iterable<string> = () => [],
): Group[] {
  const groups = new Map<string, Group>();
  for (const [position, { group, fingerprint, count }] of findings.entries()) {
    const entry = entryOf(groups, group, () => ({
      group,
      fingerprint,
      findings: [],
      count: 0,
      hitBy: [...new Set(hitsOf(group))],
    }));
    entry.findings.push(position);
    entry.count += count;
  }
  return [...groups.values()];
}

/** Gives each group with its first finding, which stands for the others. */
export function leadersOf({ findings, groups = groupsOf(findings) }: Report): [Group, Finding][] {
  return groups.map((group) => [group, findings[group.findings[0] as number] as Finding]);
}

export const callerOf = ({ stack, caller = 0 }: FindingSide): string | undefined => stack[caller];

/** A function with its line if that is known, and without its parameters or its address. */
export function shortFrame(text: string): string {
  const { name, file, line, library } = parseFrame(text);
  const bare = name?.replace(/\((?!anonymous namespace\)).*/, '');
  return [bare, file && `${file}:${line}`].filter(Boolean).join(' at ') || (library ?? text);
}

const functionAt = ({ stack }: FindingSide, position = 0): string =>
  shortFrame(stack[position] ?? '').replace(/ at .*/, '');

function placeOfSite({ stack, site = 0 }: FindingSide): string {
  const { text, file, line } = parseFrame(stack[site] ?? '');
  return file ? `${file}:${line}` : text;
}

/** Names the two lines between which a wait is missing, if one function has both. */
export function partingOf({ earlier, later }: Finding): string | undefined {
  const common = functionAt(later, later.site);
  const isOneLine = placeOfSite(earlier) === placeOfSite(later);
  if (isOneLine || !common || common !== functionAt(earlier, earlier.site)) return undefined;
  const [first, second] = [earlier, later].map((side) => {
    const { stack, call, caller = 0, site = 0 } = side;
    const callee = site > caller ? functionAt(side, site - 1) : call;
    const { file, line } = parseFrame(stack[site] ?? '');
    return `${callee ? `calls ${callee}` : 'makes the access'}${file ? ` at ${file}:${line}` : ''}`;
  });
  return `${common} ${first}, and later ${second}`;
}

export function describeGroup({ findings, count, hitBy, isNew }: Group): string {
  const more = hitBy.length - mostHitsNamed;
  const names = [...hitBy.slice(0, mostHitsNamed), ...(more > 0 ? [`${more} more`] : [])];
  return [
    `${counted(findings.length, 'finding')}, ${counted(count, 'time')} in all`,
    names.length > 0 && `hit by ${names.join(', ')}`,
    isNew !== undefined && (isNew ? 'new' : 'in the baseline'),
  ]
    .filter(Boolean)
    .join('; ');
}

function sideLines({ earlier, later, sentences }: Finding): string[] {
  const at = (side: FindingSide): string => (side.stack.length > 0 ? `, in ${callerOf(side)}` : '');
  return [
    `  later: ${sentences.later}${at(later)}`,
    `  earlier: ${sentences.earlier}${at(earlier)}`,
  ];
}

/** A few lines for each group, and for each of a baseline's that is gone. */
export function groupLines(report: Report): string[] {
  const found = leadersOf(report).flatMap(([group, leader]) => {
    const parting = partingOf(leader);
    return [
      `found ${leader.sentences.headline}`,
      ...sideLines(leader),
      ...(parting ? [`  cause: ${parting}`] : []),
      `  group ${group.fingerprint}: ${describeGroup(group)}`,
    ];
  });
  return [...found, ...goneLines(report)];
}

export const goneLines = ({ gone = [] }: Report): string[] =>
  gone.map((finding) => {
    const place = partingOf(finding) ?? shortFrame(callerOf(finding.later) ?? finding.later.label);
    return `group ${finding.fingerprint} of the baseline is gone: ${finding.kind} on ${finding.buffer}; ${place}`;
  });
