// Installs what the linters and `test:engines` need, so that they can then run at the same time.
import { clangPrefix, engineTools } from './tools.mjs';

clangPrefix();
engineTools();
