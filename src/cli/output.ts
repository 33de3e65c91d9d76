/** Prints one line on standard error. A name inside it cannot steer the terminal. */
export function tell(message: string): void {
  const escaped = (control: string): string =>
    `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`;
  process.stderr.write(`hostfence: ${message.replace(/\p{Cc}/gu, escaped)}\n`);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** The first column is aligned left, and the rest right. */
export function table(rows: readonly (readonly string[])[]): string {
  const widthOf = (column: number): number =>
    Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const pad = (cell: string, column: number): string =>
    column === 0 ? cell.padEnd(widthOf(0)) : cell.padStart(widthOf(column));
  return rows.map((row) => row.map(pad).join('  ')).join('\n');
}
