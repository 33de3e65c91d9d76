import { writeFileSync } from 'node:fs';
import type { Command } from 'commander';
import { seededModel } from '../demo/seeded-model.js';
import { onFile } from '../files.js';
import { encodeGguf } from '../weights/gguf-writer.js';
import { wholeNumber } from './arguments.js';

export function addModelCommand(program: Command): void {
  program
    .command('model')
    .description("write the demo's small seeded llama model, which llama.cpp also loads")
    .argument('<file>', 'the GGUF file to create; an existing file is never replaced')
    .option('--seed <n>', 'the seed of its weights', wholeNumber(0, 2 ** 31 - 1), 1)
    .action((path: string, { seed }: { seed: number }) => {
      onFile('write', path, () =>
        writeFileSync(path, encodeGguf(seededModel(seed)), { flag: 'wx' }),
      );
    });
}
