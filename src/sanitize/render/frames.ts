import { fileURLToPath } from 'node:url';

export interface Frame {
  text: string;
  name?: string;
  file?: string;
  line?: number;
  library?: string;
}

/** Only a template's name makes a longer frame, which is not worth the patterns' time. */
const longestParsed = 2000;

const forms = [
  // These are the two forms of a native frame.
  /^(?<name>.*?) at (?<file>.+):(?<line>\d+) \((?<library>[^()]*)\+0x[\da-f]+\)$/,
  /^(?:(?<name>.*) \()?(?<library>[^()]*)\+0x[\da-f]+\)?$/,
  // Python's traceback.
  /^\s*File "(?<file>.+?)", line (?<line>\d+)(?:, in (?<name>[^:\n]*))?/,
  // JavaScript, and a plain FILE:LINE with or without a function.
  /^(?<name>.*?) \((?<file>.+?):(?<line>\d+)(?::\d+)?\)$/,
  /^(?:(?<name>.*?) at |async )?(?<file>.+?):(?<line>\d+)(?::\d+)?(?: .*)?$/,
];

/** Finds the source line in a frame of ours, or of an engine that writes traces. */
export function parseFrame(text: string): Frame {
  for (const form of text.length > longestParsed ? [] : forms) {
    const groups = form.exec(text)?.groups;
    if (!groups) continue;
    const { name, file, library } = groups;
    const line = Number(groups.line);
    if (!file || !(line >= 1 && line < 2 ** 31)) return { text, name, library };
    return { text, name, library, line, file: pathOf(file) };
  }
  return { text };
}

function pathOf(file: string): string {
  try {
    return file.startsWith('file:') ? fileURLToPath(file) : file;
  } catch {
    return file; // A trace can say anything.
  }
}
