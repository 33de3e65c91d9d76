import type { Handle } from '../../addon.js';
import type { Span } from '../../numbers.js';
import { asCall } from '../../sanitize/call.js';
import { declareRace } from '../../sanitize/declared-race.js';
import { nameOfSpace } from '../backend.js';
import { type Burst, includes } from '../calls/bursts.js';
import type { Turn } from '../calls/callers.js';
import type { Storage } from '../memory/storage.js';
import type { Tensor } from '../tensor.js';

/**
 * The latest write to an input, until a compute uses it. If another caller overwrites it first, the
 * writer's compute gets that caller's values. No memory races, so the checker cannot see this.
 */
export class UnusedWrite {
  readonly #call: Handle<'call'> = asCall('Leaf.write', (call) => call);

  constructor(
    readonly input: Tensor,
    readonly storage: Storage,
    readonly burst: Burst,
    readonly bytes: Span,
  ) {
    burst.unusedWrites += 1;
  }

  /** Call once, when the write has been used or replaced. */
  end(): void {
    this.burst.unusedWrites -= 1;
  }

  /** Call before a write of the whole input, within the call that makes it. */
  reportIfLost(later: Turn): void {
    const { input, storage, bytes } = this;
    const { sanitizer } = storage.space.owner.device;
    if (!sanitizer || !later.overlaps || includes(later.awaited, this.burst)) return;
    const side = { on: 'host', access: 'write', label: input.name, op: '' } as const;
    declareRace(sanitizer.session, {
      buffer: nameOfSpace(storage.space),
      ...bytes,
      earlier: { ...side, ...bytes, call: this.#call },
      later: { ...side, ...input.span },
      cause:
        'no compute had used the earlier write, and other calls were in flight, so one caller may get the values of another',
      fix: 'use scheduler.step, which no other caller can come between, or await the earlier write if it is meant to be replaced',
    });
  }
}
