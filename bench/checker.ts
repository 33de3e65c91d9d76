import assert from 'node:assert/strict';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { pytorchPrefix, threadSanitizerPrefix } from '../scripts/tools.mjs';
import {
  against,
  type Benchmark,
  interleave,
  median,
  over,
  type Row,
  rounded,
  type Samples,
} from './measure.js';
import { compile, linkedWith, outputOf, root } from './programs.js';
import {
  fourSlotRing,
  liveRanges,
  neverWaited,
  tokenOf300Kernels,
  toText,
  type Workload,
  withoutWaits,
} from './workloads.js';

interface Result {
  secondsAnEvent: number;
  foundRace: boolean;
  peakBytes: number;
}

/** Plays about that many events of a workload, in a process of its own. */
type Player = (workload: Workload, events: number) => () => Result;

/** Refuses a checker that finds a race in the workload, or none in its racy twin. */
function playerOf(folder: string, command: readonly string[], env = {}): Player {
  const play: Player = (workload, events) => {
    const file = `${mkdtempSync(`${folder}/`)}/workload`;
    writeFileSync(file, toText(workload));
    const periods = Math.max(2, Math.round(events / workload.period.length));
    return () => JSON.parse(outputOf([...command, file, String(periods)], env));
  };
  return (workload, events) => {
    const isConcurrent = new Set(workload.period.map(({ on }) => on)).size > 1;
    assert.equal(play(withoutWaits(workload), 0)().foundRace, isConcurrent, `${command} is blind`);
    const clean = play(workload, events);
    return () => {
      const result = clean();
      assert(!result.foundRace, `${command} gave a false alarm`);
      return result;
    };
  };
}

function ourPlayers(folder: string): Record<'bare' | 'withStacks' | 'cApi', Player> {
  const program = compile('checker.cpp', folder, [
    ...['-Inative', '-Inative/include'],
    ...[`${root}build/libhostfence.a`, '-pthread', '-ldl'],
  ]);
  const player = (way: string) => playerOf(folder, [program, way]);
  return { bare: player('bare'), withStacks: player('stacks'), cApi: player('c-api') };
}

const times = (results: readonly Result[]): Samples => results.map((one) => one.secondsAnEvent);

function compared(
  what: string,
  target: Row['target'],
  numerators: readonly Result[],
  denominators: readonly Result[],
): Row {
  const [above, below] = [times(numerators), times(denominators)];
  return { what, ratios: over(above, below), target, detail: against(above, below, 'an event') };
}

export const againstPytorch: Benchmark = async function* ({ folder, rounds }): AsyncIterable<Row> {
  const { withStacks, cApi } = ourPlayers(folder);
  const script = 'bench/programs/pytorch_handler.py';
  const pytorch = playerOf(folder, [`${pytorchPrefix()}/bin/python`, script]);
  const workloads = { '4-slot ring': fourSlotRing(2048), '300 kernels': tokenOf300Kernels() };
  for (const [name, workload] of Object.entries(workloads)) {
    const { peer, alone, linked } = await interleave(rounds(7), {
      peer: pytorch(workload, 50_000),
      alone: withStacks(workload, 4_000_000),
      linked: cApi(workload, 2_000_000),
    });
    yield compared(`${name}: PyTorch's time over the checker's`, { atLeast: 50 }, peer, alone);
    yield compared(`${name}: PyTorch's time over the C library's`, { atLeast: 40 }, peer, linked);
  }
};

export const againstFibers: Benchmark = async function* ({ folder, rounds }): AsyncIterable<Row> {
  const { bare } = ourPlayers(folder);
  const program = compile('fibers.cpp', folder, linkedWith(threadSanitizerPrefix(), 'tsan'));
  const fibers = playerOf(folder, [program], { TSAN_OPTIONS: 'exitcode=0:symbolize=0' });
  const [small, large] = [fourSlotRing(2 ** 11), fourSlotRing(2 ** 20)];
  const { peerSmall, peerLarge, oursSmall, oursLarge } = await interleave(rounds(41), {
    peerSmall: fibers(small, 100_000),
    oursSmall: bare(small, 2_000_000),
    oursLarge: bare(large, 2_000_000),
    peerLarge: fibers(large, 500),
  });
  const what = "ThreadSanitizer's time over the checker's";
  yield compared(`2 KiB ranges: ${what}`, { atLeast: 20 }, peerSmall, oursSmall);
  yield compared(`1 MiB ranges: ${what}`, undefined, peerLarge, oursLarge);
  yield compared("The checker's time at 1 MiB over 2 KiB", { atMost: 1.05 }, oursLarge, oursSmall);
};

export const scaling: Benchmark = async function* ({ folder, rounds }): AsyncIterable<Row> {
  const { bare } = ourPlayers(folder);
  const { short, long, few, many } = await interleave(rounds(7), {
    short: bare(neverWaited(), 1_000_000),
    long: bare(neverWaited(), 10_000_000),
    few: bare(liveRanges(1000), 4_000_000),
    many: bare(liveRanges(10_000), 4_000_000),
  });
  yield compared("The checker's time at 10 million events over 1", { atMost: 1.5 }, long, short);
  const [longer, shorter] = [long, short].map((results) => results.map((one) => one.peakBytes));
  const mebibytes = (bytes: Samples): string => `${rounded(median(bytes) / 2 ** 20)} MiB`;
  yield {
    what: 'Its peak memory at 10 million events over 1',
    ratios: over(longer as Samples, shorter as Samples),
    target: { atMost: 1.05 },
    detail: `${mebibytes(longer as Samples)} against ${mebibytes(shorter as Samples)}`,
  };
  yield compared('Its time at 10,000 live ranges over 1,000', { atMost: 1.5 }, many, few);
};
