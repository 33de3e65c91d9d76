// Looking around a machine, on which much may be missing or closed to this user.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';

export function orNull<T>(read: () => T): T | null {
  try {
    return read();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).errno === undefined) throw error;
    return null;
  }
}

/** Gives a folder's entries with their numbers in order, or null if it cannot be read. */
export function namesIn(folder: string): string[] | null {
  return orNull(() => readdirSync(folder).sort(new Intl.Collator('en', { numeric: true }).compare));
}

/** The entries of a folder that match, newest version first. A folder that cannot be read has none. */
export function versionsIn(folder: string, pattern: RegExp): string[] {
  const names = (namesIn(folder) ?? []).filter((name) => pattern.test(name));
  return names.reverse().map((name) => join(folder, name));
}

export const setAmong = (...variables: string[]): string[] =>
  variables.flatMap((variable) => process.env[variable] || []);
