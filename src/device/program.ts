import type { Handle } from '../addon.js';
import { type Access, prepareAccesses } from '../sanitize/tracked.js';
import type { KernelCall, Location, OperandLayout } from './adapter.js';
import { type DeviceBuffer, freesSoFar } from './buffer.js';
import type { Context } from './context.js';

/** A kernel's call on tensors that have addresses. */
export type LocatedCall = KernelCall<OperandLayout & Location>;

export interface ProgramParts {
  description: string;
  /** Every buffer whose memory the calls use. */
  buffers: readonly DeviceBuffer[];
  /** Their kernels must be loaded. */
  calls: readonly LocatedCall[];
  /** This is called only when checking is on. */
  listAccesses(): Access[];
}

/** Launches with their addresses fixed, so that submitting them again is one native call. */
export class Program {
  readonly prepared: unknown;
  readonly description: string;
  readonly accesses: Handle<'accesses'> | undefined;
  readonly #buffers: readonly DeviceBuffer[];
  #checkedAt = freesSoFar();

  constructor(context: Context, { description, buffers, calls, listAccesses }: ProgramParts) {
    for (const buffer of buffers) buffer.requireUsableBy(context);
    this.prepared = context.adapter.prepare(calls);
    this.#buffers = buffers;
    this.description = description;
    this.accesses = context.sanitizer && prepareAccesses(context.sanitizer.session, listAccesses());
  }

  requireLiveBuffers(): void {
    if (this.#checkedAt === freesSoFar()) return;
    for (const buffer of this.#buffers) buffer.requireLive();
    this.#checkedAt = freesSoFar();
  }
}
