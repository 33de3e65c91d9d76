// A report of an earlier run, whose groups are known and so fail no later run.
import { readFileSync, statSync } from 'node:fs';
import * as v from 'valibot';
import { FileError } from '../errors.js';
import { onFile } from '../files.js';
import { groupsOf, withGroup } from './groups.js';
import type { Finding, Group, Report } from './report.js';

const mostBytes = 256 * 2 ** 20;

const side = v.looseObject({
  on: v.string(),
  access: v.string(),
  label: v.string(),
  call: v.optional(v.string()),
  stack: v.array(v.string()),
});
const schema = v.object({
  version: v.literal(1),
  findings: v.array(
    v.looseObject({ kind: v.string(), buffer: v.string(), earlier: side, later: side }),
  ),
});

function parsed(path: string): unknown {
  const bytes = onFile('read', path, () => {
    if (statSync(path).size > mostBytes) throw new FileError(`${path} is larger than 256 MiB`);
    return readFileSync(path);
  });
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch (error) {
    throw new FileError(`${path} is not JSON: ${(error as Error).message}`);
  }
}

/** Its findings are grouped anew, so that a baseline outlives a change in how that is done. */
export function readBaseline(path: string): Finding[] {
  const result = v.safeParse(schema, parsed(path), { abortEarly: true });
  if (result.success)
    return (result.output.findings as unknown as Finding[]).map((finding) =>
      withGroup({ ...finding, group: '' }),
    );
  const [issue] = result.issues;
  throw new FileError(
    `${path} is not a report of hostfence's: ${v.getDotPath(issue) ?? 'its top level'} is ${issue.received}, and should be ${issue.expected}`,
  );
}

/** Ranks two groups of one function: by their lines first, and then by the data that they race on. */
function likeness(one: Finding[], other: Finding[]): number {
  const keyOf = ({ kind, earlier, later }: Finding): string =>
    JSON.stringify([kind, earlier.label, later.label]);
  const keys = new Set(one.map(keyOf));
  return (
    2 * Number(one[0]?.group === other[0]?.group) +
    Number(other.some((each) => keys.has(keyOf(each))))
  );
}

/** Each group of the baseline excuses one group of the report that has its fingerprint. */
export function comparedWith<R extends Report>(baseline: Finding[] | undefined, report: R): R {
  if (!baseline) return report;
  const membersOf = (all: readonly Finding[], { findings }: Group): Finding[] =>
    findings.map((position) => all[position] as Finding);
  const unmatched = new Set(groupsOf(baseline).map((group) => membersOf(baseline, group)));
  const groups = (report.groups ?? groupsOf(report.findings)).map((group) => ({
    ...group,
    isNew: true,
  }));
  for (const least of [2, 1, 0]) {
    for (const group of groups.filter(({ isNew }) => isNew)) {
      const own = membersOf(report.findings, group);
      const known = [...unmatched].find(
        (old) => old[0]?.fingerprint === group.fingerprint && likeness(old, own) >= least,
      );
      group.isNew = !known || !unmatched.delete(known);
    }
  }
  return { ...report, groups, gone: [...unmatched].map(([first]) => first as Finding) };
}

/** A finding whose details were lost may be a new one. */
export const hasNewFindings = ({ groups = [], lostFindings }: Report): boolean =>
  lostFindings !== undefined || groups.some(({ isNew = true }) => isNew);
