import { createReadStream } from 'node:fs';
import { FileError } from '../../errors.js';
import { fileError } from '../../files.js';

/** The limit counts characters. One submit of a large model's graph takes about a megabyte. */
const longestLine = 2 ** 26;

/** A trace's bytes, and its name in reports. */
export interface TraceSource {
  name: string;
  open(): AsyncIterable<Uint8Array>;
}

export function traceAt(path: string): TraceSource {
  return { name: path, open: () => createReadStream(path) };
}

export class TraceError extends FileError {
  constructor(source: string, line: number, cause: string) {
    super(`${source}:${line}: ${cause}`);
  }
}

export interface Lines {
  /** The number of the first, from 1. */
  first: number;
  texts: string[];
  /** The one line that follows the last line break. */
  unterminated: boolean;
}

/** Streams a trace in runs of lines. Unlike `readline`, it gives up on a line that never ends. */
export async function* linesOf(source: TraceSource): AsyncGenerator<Lines> {
  const decoder = new TextDecoder();
  let first = 1;
  let open = '';
  let endedInReturn = false;
  try {
    for await (const bytes of source.open()) {
      const text = decoder.decode(bytes, { stream: true });
      if (first === 1 && open === '' && text.slice(0, 4).includes('\0')) {
        throw new TraceError(
          source.name,
          1,
          'this is not UTF-8; if it is UTF-16, save it as UTF-8',
        );
      }
      // A CRLF can straddle two chunks.
      const rest = endedInReturn && text[0] === '\n' ? text.slice(1) : text;
      if (text !== '') endedInReturn = text.endsWith('\r');
      const texts = rest.split(rest.includes('\r') ? /\r\n?|\n/ : '\n');
      texts[0] = open + texts[0];
      if (texts[0].length > longestLine) {
        throw new TraceError(source.name, first, `the line is over ${longestLine} characters long`);
      }
      open = texts.pop() as string;
      yield { first, texts, unterminated: false };
      first += texts.length;
    }
  } catch (error) {
    throw fileError('read', source.name, error);
  }
  yield { first, texts: [open + decoder.decode()], unterminated: true };
}
