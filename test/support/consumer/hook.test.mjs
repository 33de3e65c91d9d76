import { afterAll, beforeAll, test } from 'vitest';
import { upload } from './upload.mjs';

const hook = { beforeAll, afterAll }[process.env.HOOK];
hook(() => upload().catch(() => {}));
test('has no race of its own', () => upload({ waits: true }));
