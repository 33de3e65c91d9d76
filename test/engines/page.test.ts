// The HTML report, in headless Chromium.
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { afterAll, expect, test } from 'vitest';
import which from 'which';
import { cliPath, execute, hostfence, scratchFolder } from '../support/processes.js';
import { alloc, jsonLines, overwrite, read, write } from '../support/traces.js';

const file = scratchFolder();
const executablePath = process.env.HOSTFENCE_CHROMIUM ?? which.sync('chromium');
const browser = await chromium.launch({ executablePath });
afterAll(() => browser.close());

async function open(events) {
  hostfence(['check', file('trace', jsonLines(events)), '--html', file('page.html')]);
  const page = await browser.newPage();
  const address = pathToFileURL(file('page.html')).href;
  const trouble = [];
  page.on('request', (request) => request.url() !== address && trouble.push(request.url()));
  for (const name of ['console', 'pageerror', 'dialog']) page.on(name, () => trouble.push(name));
  await page.goto(address);
  return { page, trouble, texts: (selector) => page.locator(`${selector} text`).allTextContents() };
}

/** The titles of the boxes at the two ends of each arrow. */
function endsOf(page, kind) {
  return page.locator(`.arrow.${kind}`).evaluateAll((arrows) =>
    arrows.map((arrow) =>
      [0, arrow.getTotalLength()].map((length) => {
        const { x, y } = arrow.getPointAtLength(length);
        const touches = (box) => {
          const area = box.querySelector('rect').getBBox();
          return (
            x > area.x - 1 && x < area.x + area.width + 1 && y > area.y && y < area.y + area.height
          );
        };
        return (
          [...arrow.ownerSVGElement.querySelectorAll('.box')].find(touches)?.textContent.trim() ??
          'a lane'
        );
      }),
    ),
  );
}

const handOver = [
  { op: 'record', on: 'copies', event: 'done' },
  { op: 'wait', on: 'gpu', event: 'done' },
  { op: 'sync', stream: 'copies' },
];

test('it has a lane each, waits as arrows, the race joined, and the missing wait marked', async () => {
  const { page, trouble, texts } = await open(overwrite(...handOver));
  expect(await page.title()).toBe('hostfence: 1 finding');
  expect(await texts('.lane')).toEqual(['host', 'gpu', 'copies']);
  expect(await endsOf(page, 'wait')).toEqual([
    ['record done', 'wait for done'],
    ['a lane', 'sync copies'],
  ]);
  expect(await endsOf(page, 'racing')).toEqual([['read tokens', 'write next']]);
  expect(await endsOf(page, 'missing')).toEqual([['record an event here', 'missing wait']]);

  const details = page.locator('.details');
  await page.locator('.box.racing').first().click();
  expect(await details.textContent()).toMatch(
    /^Earlier: read of 'tokens' on gpu.*#0 upload at src\/engine.c:12/s,
  );
  await page.keyboard.press('Tab');
  expect(await details.textContent()).toMatch(/make the host wait for an event recorded on gpu/);
  expect(trouble).toEqual([]);
});

test('its clean twin shows the trace, and no race', async () => {
  const { page, texts } = await open(overwrite({ op: 'sync' }));
  expect(await page.title()).toBe('hostfence: 0 findings');
  expect(await texts('.box')).toEqual(['read tokens', 'sync all streams', 'write next']);
  expect(await page.locator('.racing, .missing').count()).toBe(0);
});

test('an empty trace does not look clean', async () => {
  expect(await (await open([])).page.title()).toBe('hostfence: the check is not complete');
});

test('on a long trace it shows a window around each side of each finding', async () => {
  const idle = Array(50_000).fill({ op: 'sync', stream: 'idle' });
  const { page, texts } = await open([
    ...idle,
    ...overwrite(),
    ...idle,
    { op: 'free', buffer: 'p' },
    read('gpu'),
    ...idle,
  ]);
  expect(await endsOf(page, 'racing')).toEqual([
    ['read tokens', 'write next'],
    ['read tokens', 'free p'],
    ['free p', 'read p'],
  ]);
  expect(await texts('#finding-2 .gap')).toEqual(
    [49_994, 49_989, 49_995].map((count) => `${count} events not shown`),
  );
  expect(await page.locator('#finding-3 .missing').count()).toBe(0);
  expect(await page.locator('.box').count()).toBeLessThan(70);
});

test('names stay text', async () => {
  const name = `"'></text></svg></title></script><img src=x onerror=alert(1)>&amp;`;
  const more = { label: name, by: name, call: name, stack: [name] };
  const { page, trouble } = await open([
    alloc(name),
    read(name, { buffer: name }, more),
    { op: 'record', on: name, event: name },
    write('host', { buffer: name }, more),
    { op: name },
  ]);
  await page.locator('.box.racing').first().click();
  for (const part of ['h2', '.details', '.problem']) {
    expect(await page.locator(part).textContent()).toContain('<img src=x onerror=alert(1)>&amp;');
  }
  expect([
    await page.locator('img').count(),
    await page.locator('script').count(),
    trouble,
  ]).toEqual([0, 1, []]);
});

test('the text report has colour on a terminal only', () => {
  const env = {
    NODE: process.execPath,
    CLI: cliPath,
    TRACE: file('racy', jsonLines(overwrite())),
    TERM: 'xterm',
  };
  const onTerminal = (NO_COLOR) =>
    execute('script', ['-qec', '"$NODE" "$CLI" check "$TRACE"', '/dev/null'], { ...env, NO_COLOR })
      .stdout;
  expect(onTerminal('')).toContain('hostfence: \u001b[1;31mwrite-after-read');
  for (const text of [onTerminal('1'), hostfence(['check', env.TRACE], { NO_COLOR: '' }).stderr]) {
    expect(text).toContain('hostfence: write-after-read');
    expect(text).not.toContain('\u001b');
  }
});

test('both source lines are shown without a click', async () => {
  const { page } = await open(overwrite());
  expect(await page.locator('.timeline .source').allTextContents()).toEqual([
    'engine.c:12',
    'fill.js:7',
  ]);
  for (const line of ['upload at src/engine.c:12', 'Tokenizer.fill at src/fill.js:7'])
    expect(await page.getByText(line, { exact: true }).isVisible()).toBe(true);
});
