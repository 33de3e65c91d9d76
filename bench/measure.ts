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

/** Runs each arm once a round, a different one first each time, after a round that is not counted. */
export async function interleave<Name extends string, Result>(
  rounds: number,
  arms: Record<Name, () => Result | Promise<Result>>,
): Promise<Record<Name, Result[]>> {
  const names = Object.keys(arms) as Name[];
  const results = Object.fromEntries(names.map((name) => [name, [] as Result[]]));
  for (let round = 0; round <= rounds; round++) {
    const first = round % names.length;
    for (const name of [...names.slice(first), ...names.slice(0, first)]) {
      const result = await arms[name]();
      if (round > 0) results[name]?.push(result);
    }
  }
  return results as Record<Name, Result[]>;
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
