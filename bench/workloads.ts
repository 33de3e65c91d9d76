// What the checker and its peers are given: one period of events, which they repeat. Stream 0 is
// the host.

export type Range = readonly [buffer: number, offset: number, size: number];

export type Event =
  | { op: 'access'; on: number; reads: readonly Range[]; writes: readonly Range[] }
  | { op: 'record' | 'wait'; on: number; event: number };

export interface Workload {
  bufferSizes: readonly number[];
  period: readonly Event[];
}

const [host, uploads, compute] = [0, 1, 2];
const upTo = (length: number): number[] => Array.from({ length }, (_, i) => i);

/** PyTorch's checker knows no host accesses, so here a stream fills the slots. */
export function fourSlotRing(bytes: number): Workload {
  const [result, uploaded] = [4, 4];
  return {
    bufferSizes: Array(5).fill(bytes),
    period: upTo(4).flatMap((slot): Event[] => [
      { op: 'wait', on: host, event: slot },
      { op: 'access', on: uploads, reads: [], writes: [[slot, 0, bytes]] },
      { op: 'record', on: uploads, event: uploaded },
      { op: 'wait', on: compute, event: uploaded },
      { op: 'access', on: compute, reads: [[slot, 0, bytes]], writes: [[result, 0, bytes]] },
      { op: 'record', on: compute, event: slot },
    ]),
  };
}

/** An upload, then 300 kernels that each read a weight of their own and the result before. */
export function tokenOf300Kernels(): Workload {
  const [kernels, results, bytes] = [300, 8, 2048];
  const whole = (buffer: number): Range => [buffer, 0, bytes];
  return {
    bufferSizes: Array(results + kernels).fill(bytes),
    period: [
      { op: 'access', on: uploads, reads: [], writes: [whole(0)] },
      { op: 'record', on: uploads, event: 0 },
      { op: 'wait', on: compute, event: 0 },
      ...upTo(kernels).map(
        (i): Event => ({
          op: 'access',
          on: compute,
          reads: [whole(results + i), whole(i % results)],
          writes: [whole((i + 1) % results)],
        }),
      ),
      { op: 'record', on: compute, event: 1 },
      { op: 'wait', on: host, event: 1 },
    ],
  };
}

/** A ring within one buffer, so that each write of the host is checked against all other slots. */
export function liveRanges(slots: number): Workload {
  const bytes = 2048;
  return {
    bufferSizes: [slots * bytes],
    period: upTo(slots).flatMap((slot): Event[] => [
      { op: 'wait', on: host, event: slot },
      { op: 'access', on: host, reads: [], writes: [[0, slot * bytes, bytes]] },
      { op: 'access', on: compute, reads: [[0, slot * bytes, bytes]], writes: [] },
      { op: 'record', on: compute, event: slot },
    ]),
  };
}

/** Nothing ever stops being pending, which is the worst case for memory. */
export function neverWaited(): Workload {
  const { bufferSizes, period } = tokenOf300Kernels();
  return { bufferSizes, period: period.filter(({ on }) => on === compute) };
}

/** The racy twin. */
export function withoutWaits({ bufferSizes, period }: Workload): Workload {
  return { bufferSizes, period: period.filter(({ op }) => op !== 'wait') };
}

/** As bench/programs/workload.h describes. */
export function toText({ bufferSizes, period }: Workload): string {
  const lines = period.map((event) => {
    if (event.op !== 'access') return `${event.op} ${event.on} ${event.event}`;
    const ranges = [event.reads, event.writes].flatMap((some, isWrite) =>
      some.map((range) => `${isWrite} ${range.join(' ')}`),
    );
    return `access ${event.on} ${ranges.length} ${ranges.join(' ')}`;
  });
  return [[bufferSizes.length, ...bufferSizes].join(' '), ...lines].join('\n');
}
