// A user's suite. Each test's name says how it must end under SANITIZE=1.
import { openDevice } from 'hostfence';
import { expect, test, vi } from 'vitest';
import { upload } from './upload.mjs';

test('passes: it waits', async () => expect(await upload({ waits: true })).toBe(1));
test('fails: it races', () => upload());
test('fails: it races and swallows the error', () => upload().catch(() => {}));
test('fails: on each try', { retry: 1 }, () => upload().catch(() => {}));
test('passes: after one that raced', () => upload({ waits: true }));

test('fails: a raw store is its last act', () => {
  vi.useFakeTimers();
  const device = openDevice('virtual');
  const source = device.allocate('pinned', 1);
  const bytes = source.map();
  device.createStream().copy(source, device.allocate('pinned', 1));
  bytes[0] = 1;
  vi.useRealTimers();
});

test('passes: it claims its finding', async () => {
  const device = openDevice('virtual');
  await upload({ device }).catch(() => {});
  expect(device.sanitizer.claimFindings()).toHaveLength(1);
});
