import { printParseErrorCode, visit } from 'jsonc-parser';
import { show } from '../validate.js';
import type { SourceFile } from './source-file.js';

const deepestNesting = 64;

/** A number with a sign, a fraction or an exponent, or past 2^53, is NaN: none is a size. */
export type Json = null | boolean | number | string | Json[] | Map<string, Json>;

/** JSON.parse would hide a repeated key, take 2.0 for 2, and round a large offset. */
export function parseStrictJson(file: SourceFile, what: string, bytes: Uint8Array): Json {
  let text: string;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw file.error(`${what} is not UTF-8`);
  }

  const top: Json[] = [];
  const open: (Json[] | Map<string, Json>)[] = [top];
  let key = '';
  const add = (value: Json): void => {
    const parent = open.at(-1);
    if (Array.isArray(parent)) parent.push(value);
    else if (parent?.has(key)) throw file.error(`${what} has the key ${show(key)} twice`);
    else parent?.set(key, value);
  };
  const begin = (container: Json[] | Map<string, Json>): void => {
    add(container);
    if (open.push(container) > deepestNesting)
      throw file.error(`${what} is nested over ${deepestNesting} levels deep`);
  };
  const visitor: Parameters<typeof visit>[1] = {
    onObjectBegin: () => begin(new Map()),
    onArrayBegin: () => begin([]),
    onObjectEnd: () => void open.pop(),
    onArrayEnd: () => void open.pop(),
    onObjectProperty(name) {
      key = name;
    },
    onLiteralValue(value, offset, length) {
      const isSize =
        Number.isSafeInteger(value) && /^\d+$/.test(text.slice(offset, offset + length));
      add(typeof value === 'number' && !isSize ? Number.NaN : value);
    },
    onError(code, offset) {
      throw file.error(`${what} is not JSON: ${printParseErrorCode(code)} at character ${offset}`);
    },
  };
  visit(text, visitor, { disallowComments: true });
  return top[0] ?? null;
}
