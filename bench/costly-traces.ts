// Traces on which a checker can easily take quadratic time or memory. The tests check them too.

type Event = Record<string, unknown>;

const range = (offset: number, size: number, more = {}) => ({ buffer: 'b', offset, size, ...more });
const reads = (on: string, ...ranges: object[]): Event => ({ op: 'access', on, reads: ranges });
const writes = (on: string, ...ranges: object[]): Event => ({ op: 'access', on, writes: ranges });
const record = (on: string, event: string | number): Event => ({ op: 'record', on, event });
const wait = (on: string, event: string | number): Event => ({ op: 'wait', on, event });
const times = <T>(count: number, make: (i: number) => T): T[] =>
  Array.from({ length: count }, (_, i) => make(i));

const manyStreams = 4000;
const column = (i: number, columns: number, width = 1) =>
  range(4 * i, 4 * width, { stride: 4 * columns, count: 1024 });
const handOver = (access: typeof reads, i: number): Event[] => {
  const on = `s${i % manyStreams}`;
  return [wait(on, i - 1), access(on, range(0, 64)), record(on, i)];
};
const append = (added: object, all: object): Event[] => [
  writes('copy', added),
  record('copy', 'e'),
  wait('compute', 'e'),
  reads('compute', all),
];

/** Step `i` of `n`. None has a race, and the host never waits. */
const steps = {
  /** Two streams write their own tiles of a tensor of three dimensions. */
  tiles(i: number, n: number): Event[] {
    const tile = 64 * 4096;
    const strides = [
      { stride: 64, count: 4096 },
      { stride: tile * n, count: 32 },
    ];
    return [writes(`s${i % 2}`, range(i * tile, 32, { strides }))];
  },
  /** Two streams write the squares of a chessboard of 100 files. */
  squares(i: number): Event[] {
    const [rank, file, row] = [Math.floor(i / 100), i % 100, 100 * 64];
    const square = range(rank * 16 * row + file * 64, 64, { stride: row, count: 16 });
    return [writes(`s${(rank + file) % 2}`, square)];
  },
  /** Two streams write the columns of a matrix in turns. */
  columns: (i: number, n: number): Event[] => [writes(`s${i % 2}`, column(i, n))],
  /** One stream appends a row to a cache, and another reads all rows so far. */
  prefix: (i: number): Event[] => append(range(i * 256, 256), range(0, (i + 1) * 256)),
  /** The same for a cache that is transposed. */
  'strided prefix': (i: number, n: number): Event[] => append(column(i, n), column(0, n, i + 1)),
  /** Work is handed along thousands of streams, and each event has a name of its own. */
  'chain of reads': (i: number): Event[] => handOver(reads, i),
  'chain of writes': (i: number): Event[] => handOver(writes, i),
  /** Thousands of streams write their own columns. */
  'many streams': (i: number): Event[] => [
    writes(`s${i % manyStreams}`, column(i % manyStreams, manyStreams)),
  ],
  /** One label of `n` letters is the default of `n` ranges. */
  label(i: number, n: number): Event[] {
    if (i > 0) return [];
    return [
      { op: 'access', on: 's', label: 'x'.repeat(n), reads: times(n, (k) => range(k * 128, 64)) },
    ];
  },
};

export type CostlyKind = keyof typeof steps;

const alloc = { op: 'alloc', buffer: 'b', size: 2 ** 40 };

export function costlyTrace(kind: CostlyKind, n: number): Event[] {
  return [alloc, ...times(n, (i) => steps[kind](i, n)).flat()];
}

/** One write of `ranges` ranges by the host, each of which races with a read on every stream. */
export function raceWithMany(streams: number, ranges: number): Event[] {
  return [
    alloc,
    ...times(streams, (i) => reads(`s${i}`, range(0, 2 * ranges))),
    { op: 'access', on: 'host', writes: times(ranges, (i) => range(2 * i, 1)) },
  ];
}
