import { UsageError } from '../errors.js';
import { counted } from '../text.js';
import { show } from '../validate.js';

/** The numbers that fuzzed code gives: one array, or several by name. */
export type Outputs = ArrayLike<number> | Readonly<Record<string, ArrayLike<number>>>;

/** @internal A copy of some outputs. A lone array has no name. */
export type Numbers = ReadonlyMap<string | undefined, readonly number[]>;

const isArrayLike = (value: unknown): value is ArrayLike<unknown> =>
  typeof (value as ArrayLike<unknown> | undefined)?.length === 'number';

/** @internal Refuses outputs with nothing in them, which would pass any comparison. */
export function numbersOf(what: string, outputs: Outputs): Numbers {
  const named: [string | undefined, unknown][] = isArrayLike(outputs)
    ? [[undefined, outputs]]
    : Object.entries(outputs ?? {});
  const arrays = named.map(([, values]) => isArrayLike(values) && Array.from(values));
  const areNumbers = arrays.flat().every((value) => typeof value === 'number');
  if (!areNumbers || arrays.flat().length === 0) {
    throw new UsageError(
      `${what} must give the numbers to compare, as an array or an object of arrays, not ${show(outputs)}`,
    );
  }
  return new Map(named.map(([name], i) => [name, arrays[i] as number[]]));
}

function isClose(value: number, right: number, tolerance: number | undefined): boolean {
  if (Object.is(value, right)) return true;
  if (tolerance === undefined || !Number.isFinite(right)) return false;
  return Math.abs(value - right) <= tolerance * Math.max(1, Math.abs(right));
}

/** @internal The first difference in each output, in words. */
export function differences(
  outputs: Numbers,
  expected: Numbers,
  tolerance: number | undefined,
): string[] {
  return [...new Set([...expected.keys(), ...outputs.keys()])].flatMap((name) => {
    const [values, right] = [outputs.get(name), expected.get(name)];
    const output = name === undefined ? 'the array' : `output '${name}'`;
    if (!values || !right) return `${output} is ${values ? 'not expected' : 'missing'}`;
    if (values.length !== right.length)
      return `${output} has ${counted(values.length, 'number')}, not ${right.length}`;
    const at = values.findIndex((value, i) => !isClose(value, right[i] as number, tolerance));
    if (at < 0) return [];
    const element = name === undefined ? `number ${at}` : `element ${at} of ${output}`;
    return `${element} is ${show(values[at])}, not ${show(right[at])}`;
  });
}
