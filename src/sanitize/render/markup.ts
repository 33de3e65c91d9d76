import escapeHtml from 'escape-html';

/** Text that is already HTML. Only `html` makes it, so all other text gets escaped. */
export class Markup {
  constructor(readonly text: string) {}
}

type Part = Markup | string | number | false | undefined | readonly Part[];

function textOf(part: Part): string {
  if (part instanceof Markup) return part.text;
  if (Array.isArray(part)) return part.map(textOf).join('');
  return part === false || part === undefined ? '' : escapeHtml(String(part));
}

export function html(literals: TemplateStringsArray, ...parts: Part[]): Markup {
  return new Markup(literals.map((literal, i) => literal + textOf(parts[i])).join(''));
}
