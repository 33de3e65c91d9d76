import { printable } from '../../text.js';

/** What `toDot` needs of a split: its lines of text, and the splits that it waits for. */
export interface DotSplit {
  lines: readonly string[];
  fences: readonly { split: number; earlierCompute: boolean }[];
}

/** Inside quotes Graphviz still reads backslashes, and entities such as `&lt;`. */
function escaped(text: string): string {
  return printable(text).replace(/[\\"]/g, '\\$&').replaceAll('&', '&amp;');
}

/** A box for each split, in order. Its fences are arrows, dashed if from an earlier compute. */
export function toDot(splits: readonly DotSplit[]): string {
  const statements = splits.flatMap(({ lines, fences }, i) => [
    // A quoted string has a limit on its length, and a sum of them has none.
    `split${i + 1} [label=${lines.map((line) => `"${escaped(line)}\\l"`).join(' + ')}];`,
    ...(i > 0 ? [`split${i} -> split${i + 1};`] : []),
    ...fences.map(({ split, earlierCompute }) => {
      const style = earlierCompute ? 'dashed' : 'solid';
      return `split${split} -> split${i + 1} [label=fence, color=blue, style=${style}, constraint=false];`;
    }),
  ]);
  const body = ['node [shape=box, fontname=monospace];', ...statements];
  return `digraph plan {\n${body.map((statement) => `  ${statement}\n`).join('')}}\n`;
}
