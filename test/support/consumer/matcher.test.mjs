// Each test's name says how it must end, with SANITIZE unset.
import { openDevice } from 'hostfence';
import 'hostfence/vitest';
import { expect, test } from 'vitest';
import { upload } from './upload.mjs';

const clean = () => upload({ waits: true });
const expected = { kind: 'write-after-read', earlier: { on: 'Virtual0' }, later: { on: 'host' } };

test('passes: a race', () => expect(upload).toRace(expected));
test('passes: a swallowed race', () =>
  expect(() => upload().catch(() => {})).toRace('write-after-read'));
test('passes: no race', () => expect(clean).not.toRace());
test('fails: no race where one is expected', () => expect(clean).toRace());
test('fails: a race where none is', () => expect(upload).not.toRace());
test('fails: another kind', () => expect(upload).toRace('use-after-free'));
test('fails: not that kind, but another', () => expect(upload).not.toRace('use-after-free'));
test('fails: another error', () => expect(() => clean().then(() => openDevice('x'))).not.toRace());

test('fails: nothing was checked', () => {
  const device = openDevice('virtual');
  return expect(() => upload({ device })).not.toRace();
});
