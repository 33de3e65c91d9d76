// Mutants are edits to the source's text, and only `test:full` runs them. This keeps them from rotting.
import { expect, test } from 'vitest';
import { editedSources } from './edits.js';
import { nativeMutants } from './native.js';
import { ringMutants, safetyMutants } from './scheduler.js';

test.each([...safetyMutants, ...ringMutants])('the mutant of "$rule" applies', ({ edits }) => {
  expect(editedSources('src', edits).size).toBeGreaterThan(0);
});

test.each(nativeMutants)('the native mutant of "$rule" applies', ({ edits }) => {
  expect(editedSources('native', edits).size).toBeGreaterThan(0);
});
