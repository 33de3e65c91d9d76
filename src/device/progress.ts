/**
 * How much of one stream's work the host has waited for. It follows the order of calls, never the
 * device, and is kept with checking off too: it answers "is this safe to write?".
 */
export class Progress {
  #submitted = 0;
  #waited = 0;
  #fullWaits = 0;
  #failure: Error | undefined;
  #abandonedAfter = Infinity;
  /** The stream's waits on other streams, oldest first. */
  readonly #dependencies: { tick: number; other: Progress; otherTick: number }[] = [];

  /** The number of the stream's latest item. */
  get submitted(): number {
    return this.#submitted;
  }

  /** Host waits that found work pending on the stream, and left none. */
  get fullWaits(): number {
    return this.#fullWaits;
  }

  /** The first failure that the host has met on the stream. */
  get failure(): Error | undefined {
    return this.#failure;
  }

  submit(): void {
    this.#submitted += 1;
  }

  submitWait(other: Progress, otherTick: number): void {
    this.submit();
    this.#dependencies.push({ tick: this.#submitted, other, otherTick });
  }

  isPending(tick: number): boolean {
    return tick > this.#waited;
  }

  /** The host has waited for `tick`, and so for all that the stream had waited for by then. */
  settle(tick: number): void {
    if (!this.isPending(tick)) return;
    this.#waited = tick;
    if (tick === this.#submitted) this.#fullWaits += 1;
    for (const { other, otherTick } of this.#takeDependencies()) other.settle(otherTick);
  }

  /** Failed work is over, but that says nothing of the streams that it was to wait for. */
  fail(tick: number, error: Error): void {
    this.#failure ??= error;
    this.#waited = Math.max(this.#waited, tick);
    this.#takeDependencies();
  }

  /** Gives up on all pending work. It may still run, on memory that now counts as safe to write. */
  abandon(error: Error): void {
    this.#abandonedAfter = Math.min(this.#abandonedAfter, this.#waited);
    this.fail(this.#submitted, error);
  }

  /** The results of abandoned work are void, even if the device finishes it. */
  requireNotAbandoned(tick: number): void {
    if (tick > this.#abandonedAfter) throw this.#failure;
  }

  #takeDependencies(): { other: Progress; otherTick: number }[] {
    const firstPending = this.#dependencies.findIndex(({ tick }) => this.isPending(tick));
    return this.#dependencies.splice(0, firstPending < 0 ? Infinity : firstPending);
  }
}
