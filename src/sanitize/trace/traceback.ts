/** Python's `traceback` gives a place, and on further lines the source and marks under it. */
const entry = /^ *(File ".*", line \d+, in .*)\r?\n *(.*)/;
const repeats = /^ *(\[Previous line repeated .*\])\r?\n$/;
const outermost = /^File ".*", line \d+, in (<module>|_bootstrap|_run_module_as_main)(:|$)/;

function oneLine(frame: string): string {
  const [, place, source] = entry.exec(frame) ?? repeats.exec(frame) ?? [];
  if (place === undefined) return frame;
  return source ? `${place}: ${source}` : place;
}

/**
 * Gives the entries of `traceback.format_stack()` one line each, innermost first. Python lists the
 * outermost first, and a trace may have them in either order.
 */
export function withTracebackTidied(stack: readonly string[]): readonly string[] {
  if (!stack.some((frame) => frame.includes('\n'))) return stack;
  const frames = stack.map(oneLine);
  const isReversed = outermost.test(frames[0] ?? '') && !outermost.test(frames.at(-1) ?? '');
  return isReversed ? frames.reverse() : frames;
}
