/** One line, in which a user's name cannot steer the terminal. */
export function printable(text: string): string {
  const escaped = (control: string): string =>
    `\\x${control.charCodeAt(0).toString(16).padStart(2, '0')}`;
  return text.replace(/\p{Cc}/gu, escaped);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}
