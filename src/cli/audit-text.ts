import type { AuditReport, Omission } from '../audit/audit.js';
import type { Race } from '../audit/races.js';
import { goneLines } from '../sanitize/groups.js';
import { suppressionLines } from '../sanitize/report.js';
import { counted, printable } from '../text.js';

export const describeOmission = ({ mode, models, reason }: Omission): string =>
  `${mode} on ${models.join(', ')}: ${reason}`;

/** Says nothing if there is no baseline. */
function standingOf(race: Race, { groups = [], gone }: AuditReport): string {
  if (!gone) return '';
  return groups.some(({ group, isNew }) => isNew && race.groups.includes(group))
    ? ' (new)'
    : ' (in the baseline)';
}

function linesOf(race: Race, position: number, report: AuditReport): string[] {
  const cells = {
    Where: race.where,
    Affects: race.affected,
    'Seen with': `${race.profiles.join(', ')}; ${race.modes.join(', ')}; ${race.models.join(', ')}`,
    Results: race.resultsChanged ? 'changed' : 'did not change',
    'The ring': race.ringMends ? 'mends it' : 'does not mend it',
    Upstream: race.link,
    Reproduce: race.command,
  };
  return [
    '',
    `${position + 1}. ${race.title}${standingOf(race, report)}`,
    ...Object.entries(cells).flatMap(([name, text]) =>
      text ? `   ${name.padEnd(10)} ${text}` : [],
    ),
  ];
}

function verdictOf({ races, cases, failed }: AuditReport): string {
  const work = `${counted(cases, 'case')} on the virtual device`;
  if (races.length > 0)
    return `This build is affected: ${counted(races.length, 'race')} in ${work}.`;
  if (cases === 0) return 'Nothing was checked.';
  return failed.length > 0
    ? `The audit is not complete. There was no race in ${work}.`
    : `This build had no race in ${work}.`;
}

export function auditText(report: AuditReport): string {
  const notes = [
    ...goneLines(report),
    ...suppressionLines(report),
    ...report.skipped.map((each) => `skipped ${describeOmission(each)}`),
  ];
  const lines = [
    verdictOf(report),
    ...report.races.flatMap((race, position) => linesOf(race, position, report)),
    ...(notes.length > 0 ? ['', ...notes] : []),
  ];
  return lines.map(printable).join('\n');
}
