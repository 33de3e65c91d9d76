// Each version lays its frames out in its own way. CI has 3.11.
import { describe } from 'vitest';
import { pythonPrefix } from '../../scripts/tools.mjs';
import { testFrames } from './python-races.js';

describe.each(['3.12', '3.13', '3.13t', '3.14', '3.14t'])('Python %s', (version) =>
  testFrames(`${pythonPrefix(version)}/bin/python`),
);
