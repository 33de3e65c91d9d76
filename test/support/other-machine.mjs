// Imported with --import, this makes hostfence read sys/ and proc/ under the folder TEST_MACHINE.
import { SystemFiles } from '../../dist/platform/linux/system-files.js';

for (const method of ['text', 'names', 'resolve']) {
  const original = SystemFiles.prototype[method];
  SystemFiles.prototype[method] = (path) => original.call({ root: process.env.TEST_MACHINE }, path);
}
