import { printable } from '../text.js';

/** Prints one line on standard error. */
export function tell(message: string): void {
  process.stderr.write(`hostfence: ${printable(message)}\n`);
}

/** The lines follow a program's own output, which may have ended partway through a line. */
export function tellAfterProgram(lines: readonly string[]): void {
  if (lines.length > 0) process.stderr.write('\n');
  for (const line of lines) tell(line);
}

export const asJson = (value: object): string => JSON.stringify(value, undefined, 2);

/** The first column is aligned left, and the rest right. */
export function table(rows: readonly (readonly string[])[]): string {
  const widthOf = (column: number): number =>
    Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const pad = (cell: string, column: number): string =>
    column === 0 ? cell.padEnd(widthOf(0)) : cell.padStart(widthOf(column));
  return rows.map((row) => row.map(pad).join('  ')).join('\n');
}
