import { Readable } from 'node:stream';
import { TraceChecker } from '../../src/sanitize/trace/check.js';

export const jsonLines = (events) => events.map((event) => `${JSON.stringify(event)}\n`).join('');

/** Checks a text, some chunks of bytes, or a list of events. */
export async function checkTrace(trace, { name = 't', suppressions = '' } = {}) {
  const isChunks = trace[0] instanceof Uint8Array;
  const chunks = isChunks ? trace : [Buffer.from(Array.isArray(trace) ? jsonLines(trace) : trace)];
  const checker = new TraceChecker(suppressions);
  const outcome = await checker.check({ name, open: () => Readable.from(chunks) });
  const { report, texts } = checker.result();
  return { ...outcome, ...report, texts };
}

export const alloc = (buffer = 'p', size = 64) => ({ op: 'alloc', buffer, size });
export const read = (on, range, more) => ({
  op: 'access',
  on,
  reads: [{ buffer: 'p', ...range }],
  ...more,
});
export const write = (on, range, more) => ({
  op: 'access',
  on,
  writes: [{ buffer: 'p', ...range }],
  ...more,
});

/** An upload and a store over it, with `between` in between. */
export const overwrite = (...between) => [
  alloc(),
  read('gpu', {}, { label: 'tokens', stack: ['upload at src/engine.c:12 (libengine.so+0x10)'] }),
  ...between,
  write('host', { size: 8 }, { label: 'next', stack: ['Tokenizer.fill (src/fill.js:7:3)'] }),
];
