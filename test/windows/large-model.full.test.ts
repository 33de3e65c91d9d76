import { createHash } from 'node:crypto';
import { appendFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { noise, rawSafetensors, sha256 } from '../support/weights.js';
import { file, hostfence } from './wine.js';

test('a tensor of over 4 GiB loads, and so does one that lies past it', () => {
  const [block, blocks, tail] = [noise(2 ** 26), 65, noise(5, 1)];
  const size = block.length * blocks;
  const entry = (begin, end) => ({ dtype: 'U8', shape: [end - begin], data_offsets: [begin, end] });
  const path = file(
    'large.safetensors',
    rawSafetensors({ large: entry(0, size), tail: entry(size, size + 5) }),
  );
  const hash = createHash('sha256');
  for (let i = 0; i < blocks; i++) {
    block[0] = i;
    hash.update(block);
    appendFileSync(path, block);
  }
  appendFileSync(path, tail);

  const args = ['load', 'large.safetensors', '--device', 'virtual', '--checksums', '--json'];
  const { status, stdout, stderr } = hostfence(args, { SANITIZE: '1' }, { timeout: 600_000 });
  expect(status, stderr).toBe(0);
  expect(JSON.parse(stdout).tensors).toMatchObject([
    { sha256: hash.digest('hex') },
    { sha256: sha256(tail) },
  ]);
});
