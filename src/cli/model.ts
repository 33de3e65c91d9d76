import { existsSync, writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import { sampleText } from '../demo/sample-text.js';
import { seededModel } from '../demo/seeded-model.js';
import { FileError } from '../errors.js';
import { onFile } from '../files.js';
import { encodeGguf } from '../weights/gguf-writer.js';
import { wholeNumber } from './arguments.js';

function create(path: string, content: string | Uint8Array): void {
  onFile('write', path, () => writeFileSync(path, content, { flag: 'wx' }));
}

export function addCommand(program: Command): void {
  program
    .command('model')
    .description("write the demo's small seeded llama model, which llama.cpp also loads")
    .argument('<file>', 'the GGUF file to create; an existing file is never replaced')
    .option('--seed <n>', 'the seed of its weights', wholeNumber(0, 2 ** 31 - 1), 1)
    .option('--text <file>', 'also create a text for it, long enough for llama-perplexity')
    .action((path: string, { seed, text }: { seed: number; text?: string }) => {
      if (text && existsSync(text))
        throw new FileError(`cannot write ${text}: file already exists`);
      create(path, encodeGguf(seededModel(seed)));
      if (text) create(text, sampleText.repeat(4));
    });
}
