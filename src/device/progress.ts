/**
 * How much of one stream's work the host has waited for. It follows the order of calls, never the
 * device, and is kept with checking off too: it answers "is this safe to write?".
 */
export class Progress {
  #submitted = 0;
  #waited = 0;
  #fullWaits = 0;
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
    const firstPending = this.#dependencies.findIndex((dependency) => dependency.tick > tick);
    const settled = this.#dependencies.splice(0, firstPending < 0 ? Infinity : firstPending);
    for (const { other, otherTick } of settled) other.settle(otherTick);
  }
}
