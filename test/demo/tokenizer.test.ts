import { expect, test } from 'vitest';
import { ModelFile } from '../../src/demo/model-file.js';
import { tokenize } from '../../src/demo/tokenizer.js';
import { modelWith } from '../support/models.js';
import { scratchFolder } from '../support/processes.js';

const file = scratchFolder();

test.each([
  ['llama', ['<0x61>', '▁', '<0x0A>', '<0xC3>', '<0xAD>']],
  ['gpt2', ['a', 'Ġ', 'Ċ', 'Ã', 'Ń']],
])('a %s vocabulary gives the start token, then a token for each byte', (value, spellings) => {
  const metadata = { 'tokenizer.ggml.model': { type: 'string', value } };
  const model = new ModelFile(file('model.gguf', modelWith({ metadata })));
  const tokens = tokenize(model, ['<0x20>', '<s>', ...spellings], 'a \ní');
  model.close();
  expect([...tokens]).toEqual([1, 2, 3, 4, 5, 6]);
});
