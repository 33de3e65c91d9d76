/** Marks that reorder or break a line. */
const directionMarks = /[\p{Bidi_Control}\u2028\u2029]/gu;
/** GitHub's and Azure's runners obey `##[error]` and the like anywhere in a line of a log. */
const commandOpenings = /(?<=##|##vso)\[/g;

const escapeWith =
  (letter: string, digits: number) =>
  (character: string): string =>
    `\\${letter}${character.charCodeAt(0).toString(16).padStart(digits, '0')}`;

/** One line, in which a user's name cannot steer the terminal or a CI runner. */
export function printable(text: string): string {
  return text
    .replace(/\p{Cc}/gu, escapeWith('x', 2))
    .replace(commandOpenings, escapeWith('x', 2))
    .replace(directionMarks, escapeWith('u', 4));
}

/** Indented JSON that is as safe to print. Its strings still parse to the user's own text. */
export function printableJson(value: unknown): string {
  return JSON.stringify(value, undefined, 2)
    .replace(commandOpenings, escapeWith('u', 4))
    .replace(directionMarks, escapeWith('u', 4));
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** Gives a size in the largest unit that it fills. */
export function inBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  if (power === 0) return counted(Math.round(bytes), 'byte');
  return `${(bytes / 1024 ** power).toFixed(2)} ${'KMGT'[power - 1]}iB`;
}

export function pciOf(domain: number, bus: number, device: number, part: number): string {
  const hex = (value: number, digits: number): string => value.toString(16).padStart(digits, '0');
  return `${hex(domain, 4)}:${hex(bus, 2)}:${hex(device, 2)}.${part}`;
}
