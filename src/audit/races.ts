// Turns the trials of an audit into one row for each race.
import { join } from 'node:path';
import { entryOf } from '../maps.js';
import { commandLineOf, programFileOf } from '../platform/index.js';
import { callerOf, partingOf, shortFrame } from '../sanitize/groups.js';
import type { Finding } from '../sanitize/report.js';
import { argumentsOf, type Case, modelFileOf, profiles, textFile } from './cases.js';
import { type KnownRace, knownRaces } from './known-races.js';
import type { Trial } from './trial.js';

export interface Race {
  /** The name of a known race, or else the fingerprint of its group. */
  name: string;
  title: string;
  where: string;
  affected: string;
  link?: string;
  /** The profiles, modes and models that had it. */
  profiles: string[];
  modes: string[];
  models: string[];
  resultsChanged: boolean;
  ringMends: boolean;
  command: string;
  groups: string[];
}

/** A case that had a finding. It was run again under `sync` for the right result, and under `ring`. */
export interface RacyCase {
  direct: Trial;
  sync: Trial;
  ring: Trial;
}

interface Sighting {
  trial: Trial;
  finding: Finding;
  known: KnownRace | undefined;
  groups: string[];
  /** No other race was in the trial, so a wrong result is this one's doing. */
  isAlone: boolean;
  isWrong: boolean;
}

const findingsOf = ({ reports }: Trial): Finding[] => reports.flatMap(({ findings }) => findings);
const distinct = (items: readonly string[]): string[] => [...new Set(items)];

function sightingsIn(trial: Trial, sync: Trial): Map<string, Sighting> {
  const isWrong = trial.failure !== sync.failure || trial.result !== sync.result;
  const sightings = new Map<string, Sighting>();
  for (const finding of findingsOf(trial)) {
    const known = knownRaces.find((race) => race.matches(finding, trial.case));
    const first = { trial, finding, known, groups: [], isAlone: false, isWrong };
    entryOf<string, Sighting>(
      sightings,
      known?.name ?? finding.fingerprint,
      () => first,
    ).groups.push(finding.group);
  }
  for (const sighting of sightings.values()) sighting.isAlone = sightings.size === 1;
  return sightings;
}

function commandOf({ trial, isAlone }: Sighting, programs: string): string {
  const { profile, mode, architecture } = trial.case;
  const write = [
    'hostfence',
    'model',
    modelFileOf(architecture),
    '--arch',
    architecture,
    '--text',
    textFile,
  ];
  const flags = [
    ...['--profile', profile],
    ...(mode.isDiscrete ? ['--virtual-gpu'] : []),
    ...(mode.devices > 1 ? ['--virtual-devices', String(mode.devices)] : []),
    ...(trial.inputs === 'ring' ? ['--inputs', 'ring'] : []),
    ...(isAlone ? [] : ['--keep-going']),
  ];
  const run = [
    'hostfence',
    'run',
    ...flags,
    '--',
    join(programs, programFileOf(mode.program)),
    ...argumentsOf(trial.case),
  ];
  return commandLineOf([write, run]);
}

function rowOf(
  name: string,
  sightings: Sighting[],
  isMended: boolean,
  programs: string,
): [Race, Trial] {
  const rankOf = ({ isAlone, isWrong }: Sighting): number => 2 * Number(isAlone) + Number(isWrong);
  const best = sightings.reduce((one, other) => (rankOf(other) > rankOf(one) ? other : one));
  const { finding, known } = best;
  const listOf = (pick: (hit: Case) => string): string[] =>
    distinct(sightings.map(({ trial }) => pick(trial.case)));
  const backends = listOf(({ profile }) => profiles[profile]).join(', ');
  const race = {
    name,
    title:
      known?.title ??
      `A ${finding.kind} that hostfence has not seen before: the ${finding.sentences.later}`,
    where: partingOf(finding) ?? shortFrame(callerOf(finding.later) ?? ''),
    affected: known?.affected ?? `The backends whose rules showed it: ${backends}.`,
    link: known?.link,
    profiles: listOf(({ profile }) => profile),
    modes: listOf(({ mode }) => mode.name),
    models: listOf(({ architecture }) => architecture),
    resultsChanged: best.isWrong,
    ringMends: isMended,
    command: commandOf(best, programs),
    groups: distinct(sightings.flatMap(({ groups }) => groups)),
  };
  return [race, best.trial];
}

/** Gives each race with the trial that its command repeats. */
export function racesIn(cases: readonly RacyCase[], programs: string): [Race, Trial][] {
  const all = new Map<string, Sighting[]>();
  const notMended = new Set<string>();
  for (const { direct, sync, ring } of cases) {
    const [before, after] = [sightingsIn(direct, sync), sightingsIn(ring, sync)];
    for (const [name, sighting] of [...before, ...after])
      entryOf(all, name, () => []).push(sighting);
    const isWrongUnseen = after.size === 0 && ring.result !== sync.result;
    for (const name of (isWrongUnseen ? before : after).keys()) notMended.add(name);
  }
  return [...all].map(([name, sightings]) =>
    rowOf(name, sightings, !notMended.has(name), programs),
  );
}
