import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import Ajv from 'ajv-draft-04';
import addFormats from 'ajv-formats';
import { expect } from 'vitest';

const schema = createRequire(import.meta.url)(
  '@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json',
);
const validate = addFormats(new Ajv({ strict: false, unicodeRegExp: false })).compile(schema);

/** The run in a SARIF file, which must be valid. */
export function readSarif(path) {
  const log = JSON.parse(readFileSync(path, 'utf8'));
  validate(log);
  expect(validate.errors).toBeNull();
  return log.runs[0];
}

export const placeOf = ({ physicalLocation: { artifactLocation, region } }) =>
  `${artifactLocation.uri}:${region?.startLine}`;
