import type { ModelFile } from './model-file.js';

const space = 0x20;

/** How a SentencePiece vocabulary spells a byte. */
export function byteToken(byte: number): string {
  return `<0x${byte.toString(16).toUpperCase().padStart(2, '0')}>`;
}

/** A byte-level BPE vocabulary spells a visible byte as itself, and others as letters from U+0100. */
function bpeSpellings(): string[] {
  let nextSubstitute = 0x100;
  return Array.from({ length: 256 }, (_, byte) => {
    const visible = (byte > space && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad);
    return String.fromCodePoint(visible ? byte : nextSubstitute++);
  });
}

/**
 * The start token, then one token for each byte of UTF-8. It merges nothing, so a real model's
 * perplexity is not comparable with published figures, only between policies.
 */
export function tokenize(file: ModelFile, vocabulary: string[], text: string): Int32Array {
  const ids = new Map(vocabulary.map((token, id) => [token, id]));
  const bpe = file.value('tokenizer.ggml.model') === 'gpt2' ? bpeSpellings() : undefined;
  const idOf = (byte: number): number => {
    const spellings = bpe ? [bpe[byte] as string] : [byteToken(byte), String.fromCharCode(byte)];
    if (!bpe && byte === space) spellings.unshift('\u2581');
    const id = spellings.map((spelling) => ids.get(spelling)).find((found) => found !== undefined);
    if (id === undefined)
      throw file.error(`its vocabulary has no token for byte ${byteToken(byte)}`);
    return id;
  };
  const start = file.number('tokenizer.ggml.bos_token_id', 1);
  if (vocabulary[start] === undefined)
    throw file.error(`its start token ${start} is not in its vocabulary`);
  return Int32Array.from([start, ...Array.from(Buffer.from(text), idOf)]);
}
