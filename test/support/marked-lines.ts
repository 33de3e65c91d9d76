import { readFileSync } from 'node:fs';
import { root } from './processes.js';

/** Gives the frame of a Python program's line that ends in the comment `# MARK`, without its function. */
export function markedFrame(source, mark) {
  const lines = readFileSync(`${root}${source}`, 'utf8').split('\n');
  const index = lines.findIndex((line) => line.endsWith(`# ${mark}`));
  if (index < 0) throw new Error(`${source} has no line that is marked ${mark}`);
  return `${root}${source}:${index + 1}`;
}

/** Gives the first frame of each side that is in `source`, and how many frames come before it. */
export function sidesIn(source, finding) {
  const sideOf = ({ stack }) => {
    const depth = stack.findIndex((frame) => frame.includes(source));
    return { depth, at: stack[depth]?.replace(/^.*? at /, '') };
  };
  return { kind: finding.kind, earlier: sideOf(finding.earlier), later: sideOf(finding.later) };
}

/** What `sidesIn` gives for the lines that are marked `NAME: earlier` and `NAME: later`. */
export function markedSides(source, name, { kind = 'write-after-read', depths = [0, 0] } = {}) {
  const side = (which, depth) => ({ depth, at: markedFrame(source, `${name}: ${which}`) });
  return { kind, earlier: side('earlier', depths[0]), later: side('later', depths[1]) };
}
