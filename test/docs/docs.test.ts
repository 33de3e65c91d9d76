import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { describeOptions } from '../../src/sanitize/options.js';
import { blocksOf } from '../support/consumer.js';
import { modelWith } from '../support/models.js';
import { hostfence, root, runModule, scratchFolder } from '../support/processes.js';

const model = scratchFolder()('tiny.gguf', modelWith());
const read = (path) => readFileSync(`${root}${path}`, 'utf8');
const pages = [
  'README.md',
  ...readdirSync(`${root}docs`)
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

test.each(pages.flatMap((page) => blocksOf(page, 'js').map((code) => [page, code])))(
  'the example in %s prints what its comment says, and is clean',
  (_, code) => {
    const [, printed] = /console\.log.* \/\/ (.*)/.exec(code);
    expect(
      runModule(code.replace("'tiny.gguf'", JSON.stringify(model)), { SANITIZE: '1' }),
    ).toMatchObject({
      status: 0,
      stdout: `${printed}\n`,
      stderr: '',
    });
  },
);

test("the README's handler goes wrong, and is caught, as it says", () => {
  const [handler] = blocksOf('README.md', 'js');
  const direct = { HOSTFENCE_OPTIONS: 'inputs=direct' };
  expect(runModule(handler, direct)).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/^[46] [46] 6\n$/),
  });
  expect(runModule(handler, { ...direct, SANITIZE: '1' })).toMatchObject({
    status: 66,
    stdout: '',
    stderr: expect.stringMatching(
      /write-after-read.*\n.*write of 'request' on the host[\s\S]*read of 'request' by scale/,
    ),
  });
});

test("the README has the demo's table", () => {
  // The last digits depend on the C library's exp and sin.
  const rounded = (text) => text.replace(/(\d+\.\d)\d+/g, '$1');
  const { stdout } = hostfence(['demo', '--device', 'virtual']);
  expect(rounded(stdout)).toContain(rounded(blocksOf('README.md', 'text')[0]));
  expect(stdout).toMatch(/Later: write of 'inp_tokens'.*\n +#0 Prefill.setInputs/);
});

test('the plan in the docs is that of their example', () => {
  const [example] = blocksOf('docs/backends.md', 'js');
  const { stdout } = runModule(`${example}console.log(String(plan));`);
  expect(stdout.replace(/.*\n/, '')).toBe(blocksOf('docs/backends.md', 'text')[0]);
});

test('the table of options is the one that is parsed', () => {
  const rows = describeOptions().map(
    ({ key, values, fallback, help }) => `| \`${key}\` | ${values} | ${fallback} | ${help} |\n`,
  );
  expect(read('docs/options.md')).toContain(`|---|\n${rows.join('')}\n`);
});

test.each(pages)('each link in %s leads to a file, and to a heading in it', (page) => {
  const anchorOf = (heading) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-');
  const broken = [...read(page).matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)].filter(
    ([, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      if (!existsSync(`${root}${target}`)) return true;
      return (
        anchor &&
        !read(target)
          .match(/(?<=^#+ ).*/gm)
          .map(anchorOf)
          .includes(anchor)
      );
    },
  );
  expect(broken.map(([link]) => link)).toEqual([]);
});

test("only the developers' page cites a test file", () => {
  expect(pages.filter((page) => /\.test\.ts/.test(read(page)))).toEqual(['docs/development.md']);
});
