/** One figure for each round. */
export type Samples = readonly number[];

export interface Row {
  what: string;
  ratios: Samples;
  /** Without one, the row is for information. */
  target?: { atMost: number } | { atLeast: number };
  /** The two sides, in their own units. */
  detail: string;
}

export interface Settings {
  /** An empty folder on the checkout's disk. */
  folder: string;
  /** How many rounds to run, given the number that the benchmark's noise calls for. */
  rounds(usual: number): number;
}

export type Benchmark = (settings: Settings) => AsyncIterable<Row>;

export function quantile(samples: Samples, share: number): number {
  const sorted = samples.toSorted((a, b) => a - b);
  const position = share * (sorted.length - 1);
  const [below, above] = [Math.floor(position), Math.ceil(position)].map((i) => sorted[i]);
  return (below as number) + ((above as number) - (below as number)) * (position % 1);
}

export const median = (samples: Samples): number => quantile(samples, 0.5);

/** Round by round, so that a slow spell of the machine falls on both sides of a ratio. */
export function over(numerators: Samples, denominators: Samples): Samples {
  return numerators.map((value, round) => value / (denominators[round] as number));
}

export function less(minuends: Samples, subtrahends: Samples): Samples {
  return minuends.map((value, round) => value - (subtrahends[round] as number));
}

type Results<Arms extends Record<string, () => unknown>> = {
  [Name in keyof Arms]: Awaited<ReturnType<Arms[Name]>>[];
};

/** Runs each arm once a round, a different one first each time, after a round that is not counted. */
export async function interleave<Arms extends Record<string, () => unknown>>(
  rounds: number,
  arms: Arms,
): Promise<Results<Arms>> {
  const runs = Object.entries(arms).map(([name, arm]) => ({ name, arm, results: [] as unknown[] }));
  for (let round = 0; round <= rounds; round++) {
    const first = round % runs.length;
    for (const { arm, results } of [...runs.slice(first), ...runs.slice(0, first)]) {
      const result = await arm();
      if (round > 0) results.push(result);
    }
  }
  return Object.fromEntries(runs.map(({ name, results }) => [name, results])) as Results<Arms>;
}

export async function secondsOf(work: () => unknown): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

export const rounded = (value: number): string =>
  value.toLocaleString('en', { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });

/** The median of some times in seconds. */
export function duration(samples: Samples): string {
  const seconds = median(samples);
  const units = { s: 1, ms: 1e-3, µs: 1e-6 };
  const [unit, size] = Object.entries(units).find(([, one]) => Math.abs(seconds) >= one) ?? [
    'ns',
    1e-9,
  ];
  return `${rounded(seconds / size)} ${unit}`;
}

export const against = (ours: Samples, baseline: Samples, each = ''): string =>
  `${duration(ours)} against ${duration(baseline)}${each && ` ${each}`}`;
