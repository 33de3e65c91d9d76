// Needs 5 GiB of RAM and of disk.
import { createHash } from 'node:crypto';
import { closeSync, fsyncSync, mkdirSync, mkdtempSync, openSync, rmSync, writeSync } from 'node:fs';
import { afterAll, expect, test } from 'vitest';
import { dropFromCache } from '../../src/platform/index.js';
import { succeeds } from '../support/consumer.js';
import { execute, root } from '../support/processes.js';
import { noise, rawSafetensors, sha256 } from '../support/weights.js';

const mib = 2 ** 20;
const [block, blocks] = [noise(64 * mib), 66];
const size = block.length * blocks;
const tail = noise(5, 1);

// Not the temporary folder, which may be in RAM, where all of a file is page cache.
mkdirSync(`${root}build`, { recursive: true });
const folder = mkdtempSync(`${root}build/large-`);
afterAll(() => rmSync(folder, { recursive: true }));
const path = `${folder}/large.safetensors`;
const hash = createHash('sha256');
const descriptor = openSync(path, 'w');
const entry = (begin, end) => ({ dtype: 'U8', shape: [end - begin], data_offsets: [begin, end] });
writeSync(descriptor, rawSafetensors({ large: entry(0, size), tail: entry(size, size + 5) }));
for (let i = 0; i < blocks; i++) {
  block[0] = i;
  hash.update(block);
  writeSync(descriptor, block);
}
writeSync(descriptor, tail);
fsyncSync(descriptor);
dropFromCache(descriptor, 0, 0);
closeSync(descriptor);
const sums = { large: hash.digest('hex'), tail: sha256(tail) };

const program = `
  import { execFileSync } from 'node:child_process';
  import { loadModel, openDevice } from 'hostfence';
  import { SourceFile } from './dist/weights/source-file.js';
  const [path, reads] = process.argv.slice(1);
  const { reopen } = SourceFile.prototype;
  if (reads === 'plain') SourceFile.prototype.reopen = function (isDirect) {
    return isDirect ? Promise.reject({ code: 'EINVAL' }) : reopen.call(this, false);
  };
  const idle = process.memoryUsage.rss();
  let [steps, cached] = [0, 0];
  const look = () => { cached = Math.max(cached, Number(execFileSync('fincore', ['-bnro', 'RES', path]))); };
  const loaded = await loadModel(path, openDevice('virtual'), { onProgress: () => steps++ % 100 === 0 && look() });
  look();
  const sums = Object.fromEntries(await loaded.checksums());
  console.log(JSON.stringify({ sums, cached, peak: process.resourceUsage().maxRSS * 1024 - idle }));`;

test.each([
  ['direct', '1'],
  ['plain', '0'],
])(
  'with %s reads and SANITIZE=%s, a file over 4 GiB arrives whole, in little more memory and no cache',
  (reads, SANITIZE) => {
    const args = ['--input-type=module', '-e', program, path, reads];
    const result = JSON.parse(
      succeeds(execute(process.execPath, args, { SANITIZE }, { timeout: 800_000 })),
    );
    expect(result.sums).toEqual(sums);
    expect(result.peak).toBeGreaterThan(size);
    expect(result.peak).toBeLessThan(size + 128 * mib);
    expect(result.cached).toBeLessThan(128 * mib);
  },
);
