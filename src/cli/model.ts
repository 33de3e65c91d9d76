import { existsSync, writeFileSync } from 'node:fs';
import { type Command, Option } from 'commander';
import { type Architecture, architectureNames, architectures } from '../demo/architectures.js';
import { longText } from '../demo/sample-text.js';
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
    .description("write a small seeded model that llama.cpp loads; the dense one is the demo's")
    .argument('<file>', 'the GGUF file to create; an existing file is never replaced')
    .addOption(
      new Option('--arch <kind>', 'its architecture').choices(architectureNames).default('dense'),
    )
    .option('--seed <n>', 'the seed of its weights', wholeNumber(0, 2 ** 31 - 1), 1)
    .option('--text <file>', 'also create a text for it, long enough for llama-perplexity')
    .action(
      (path: string, { arch, seed, text }: { arch: Architecture; seed: number; text?: string }) => {
        if (text && existsSync(text))
          throw new FileError(`cannot write ${text}: file already exists`);
        create(path, encodeGguf(architectures[arch](seed)));
        if (text) create(text, longText);
      },
    );
}
