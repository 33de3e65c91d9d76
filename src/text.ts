/** One line, in which a user's name cannot steer the terminal. */
export function printable(text: string): string {
  const escaped = (control: string): string =>
    `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`;
  return text.replace(/\p{Cc}/gu, escaped);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** In the largest unit that it fills. */
export function inBytes(bytes: number): string {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  if (power === 0) return counted(Math.round(bytes), 'byte');
  return `${(bytes / 1024 ** power).toFixed(2)} ${'KMGT'[power - 1]}iB`;
}
