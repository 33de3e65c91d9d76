// Unknown fields are ignored, but for those that plainly mean one of ours: to ignore `write` where
// `writes` was meant would hide a race.
import { UsageError } from '../../errors.js';
import { show } from '../../validate.js';

export type Fields = Record<string, unknown>;

const keys = (
  'op version buffer size name on onName reads writes label by stack call event stream offset ' +
  'stride count strides approximate guard order refused raw after'
).split(' ');
const knownKeys = new Set(keys);
const keysByLowerCase = new Map(keys.map((key) => [key.toLowerCase(), key]));

/** Whether the two differ by at most one letter that is added, changed, or swapped with the next. */
function isNear(word: string, ours: string): boolean {
  if (Math.abs(word.length - ours.length) > 1) return false;
  let i = 0;
  while (i < word.length && word[i] === ours[i]) i += 1;
  const restsMatch = (skip: number, skipOurs: number): boolean =>
    word.slice(i + skip) === ours.slice(i + skipOurs);
  const isSwapped = word[i] === ours[i + 1] && word[i + 1] === ours[i] && restsMatch(2, 2);
  return isSwapped || restsMatch(1, 1) || restsMatch(1, 0) || restsMatch(0, 1);
}

function holdsRange(value: unknown): boolean {
  const first: unknown = Array.isArray(value) ? value[0] : value;
  return typeof first === 'object' && first !== null && 'buffer' in first;
}

/** The field of ours that an unknown one stands for, if any. `word` has lower-case letters only. */
type Guess = (word: string, value: unknown, fields: Fields) => string | undefined;

// A near word, such as `ready` or `heads`, may be the writer's own. What it holds tells them apart.
const onAccess: Guess = (word, value) =>
  ['reads', 'writes'].find(
    (ours) =>
      `${word}s` === ours ||
      (holdsRange(value) && (isNear(word, ours) || word.startsWith(ours.slice(0, -1)))),
  );

// Without its stream, a sync would wait for all of them.
const onSync: Guess = (word, _, { stream }) =>
  word === 'streams' || (stream == null && (isNear(word, 'stream') || word.startsWith('stream')))
    ? 'stream'
    : undefined;

// A misspelt `size` hides nothing, because the range then reaches to the end of its buffer.
const onRange: Guess = (word, value, { offset, size, strides }) => {
  const isOffset = isNear(word, 'offset') || ['off', 'start', 'begin'].includes(word);
  if (isOffset && offset == null && size != null) return 'offset';
  return strides == null && Array.isArray(value) && isNear(word, 'strides') ? 'strides' : undefined;
};

function refuseUnknown(fields: Fields, guess: Guess | undefined): void {
  for (const key in fields) {
    if (knownKeys.has(key)) continue;
    const lower = key.toLowerCase();
    const inCase = keysByLowerCase.get(lower);
    const value = fields[key];
    const meant =
      inCase && !(inCase in fields)
        ? inCase
        : value != null && guess?.(lower.replace(/[^a-z]/g, ''), value, fields);
    if (meant) throw new UsageError(`${show(key)} must be spelt "${meant}"`);
  }
}

function refuseAny(fields: Fields, misplaced: readonly string[], advice: string): void {
  for (const key of misplaced) {
    if (fields[key] != null) throw new UsageError(`"${key}" ${advice}`);
  }
}

const wholeRanges = ['buffer', 'buffers', 'range', 'ranges'];
const rangeParts = [...wholeRanges, 'offset', 'size'];

/** `what` is an event's op, `range`, or anything else for an object with no rules of its own. */
export function requireSpelling(what: string, fields: Fields): void {
  if (what === 'access') {
    refuseUnknown(fields, onAccess);
    const hasRanges = fields.reads != null || fields.writes != null;
    refuseAny(
      fields,
      hasRanges ? wholeRanges : rangeParts,
      'is not a field of an access: list each range in "reads" or "writes"',
    );
  } else if (what === 'sync') {
    refuseUnknown(fields, onSync);
    refuseAny(
      fields,
      ['event', 'events'],
      'is not a field of a sync: to wait for an event, use the op "wait" on "host"',
    );
  } else {
    refuseUnknown(fields, what === 'range' ? onRange : undefined);
  }
}
