import { UsageError } from '../errors.js';
import type { Sanitizer } from '../sanitize/sanitizer.js';
import type { Adapter } from './adapter.js';
import type { Lifetime } from './lifetime.js';
import type { Pools } from './pools.js';

/** What buffers, streams and fences need of the device that makes them. */
export interface Context {
  readonly name: string;
  readonly sanitizer: Sanitizer | undefined;
  readonly adapter: Adapter;
  readonly pools: Pools;
  readonly lifetime: Lifetime;
}

/**
 * Peers can wait for each other's fences and copy each other's memory, and a device is its own peer.
 * They must share a sanitizer: work that two checkers each saw half of would be checked by neither.
 */
export function arePeers(one: Context, other: Context): boolean {
  return one.adapter.family === other.adapter.family && one.sanitizer === other.sanitizer;
}

/** Whether the streams of `user` can copy memory that `owner` allocated. */
export function reaches(user: Context, owner: Context, onHost: boolean): boolean {
  const shared = onHost && user.adapter.usesAnyHostMemory && user.sanitizer === owner.sanitizer;
  return shared || arePeers(user, owner);
}

export function refuseForeign(what: string, user: Context): never {
  throw new UsageError(`${what} belongs to another device, which is no peer of ${user.name}`);
}
