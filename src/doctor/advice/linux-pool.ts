// How large HIP's pool on an APU can become under Linux, and the settings that get it there.
import {
  argumentOf,
  type GpuDiagnosis,
  gib,
  gttOf,
  hasNoCarveOut,
  isNear,
  kernelOf,
  systemLimitOf,
} from '../../memory/gpu.js';
import type { GpuReading, Reading } from '../../platform/reading.js';
import { inBytes } from '../../text.js';
import { type Advice, describeMachineChanges, nameOfArgument, type Plan } from './plan.js';

export interface Apu {
  gpu: GpuReading;
  found: GpuDiagnosis;
  reading: Reading;
  /** All that the model takes, or 0. */
  needBytes: number;
}

/** A plan, and the largest allocation on an idle machine under it. */
export interface Setup {
  plan: Plan;
  ceilingBytes: number | null;
}

type Problem = Pick<Advice, 'id' | 'problem'>;

const mib = 2 ** 20;
const smallCarveOut = gib / 2;
/** A carve-out up to this size is not worth a visit to the firmware. */
const harmlessCarveOut = 4 * gib;
const carveOutChoices = [1, 2, 4, 8, 16, 32, 48, 64, 96].map((size) => size * gib);
const goodKernel = '6.16.9';

/** Such APUs divide the TTM limit among themselves. */
const sharersOf = ({ gpu, reading }: Apu): number =>
  hasNoCarveOut(gpu) ? reading.devices.filter(hasNoCarveOut).length : 1;

const ramAfter = ({ gpu, reading }: Apu, carveOut: number | undefined): number | null =>
  reading.ramBytes === null || reading.ramIsContainers
    ? null
    : reading.ramBytes + (carveOut === undefined ? 0 : (gpu.carveOutBytes ?? 0) - carveOut);

/** The system keeps a sixteenth and at least 4 GiB, or as little as 3 GiB if the model needs the rest. */
function limitFor(ram: number, wanted = 0): number {
  const usual = Math.max(ram / 2, ram - Math.max(4 * gib, ram / 16));
  const stretched = Math.min(wanted + 256 * mib, ram - 3 * gib);
  return Math.floor(Math.max(usual, wanted > usual ? stretched : 0) / mib) * mib;
}

const ceilingUnder = (apu: Apu, limit: number, ram: number): number =>
  Math.min(limit / sharersOf(apu), systemLimitOf({ ...apu.reading, ramBytes: ram }) as number);

function withLimit({ reading }: Apu, plan: Plan, bytes: number): Plan {
  const name = `${reading.ttmModule ?? 'ttm'}.pages_limit`;
  const outdated = reading.kernelArguments.filter((argument) =>
    [name, 'amdgpu.gttsize'].includes(nameOfArgument(argument)),
  );
  return {
    ...plan,
    limit: { bytes, argument: `${name}=${Math.floor(bytes / (reading.pageBytes ?? 4096))}` },
    removeArguments: [...plan.removeArguments, ...outdated],
  };
}

/** Before 6.10, HIP has only the carve-out. The sizes count for more than the version, which backports blur. */
function neverUsesGtt({ gpu, found, reading }: Apu): boolean {
  if (found.pool !== 'carve-out') return false;
  return (
    (kernelOf(reading) ?? Infinity) < 610 || (gpu.carveOutBytes ?? 0) < (gttOf(gpu, reading) ?? 0)
  );
}

/** A small carve-out, and GTT nearly as large as RAM. */
function gttSetup(apu: Apu, base: Plan): Setup {
  const { gpu, found, reading, needBytes } = apu;
  const shrinks =
    (gpu.carveOutBytes ?? 0) > (found.pool === 'gtt' ? harmlessCarveOut : smallCarveOut);
  const plan: Plan = {
    ...base,
    kernel: neverUsesGtt(apu) ? goodKernel : undefined,
    ...(shrinks && { carveOutBytes: smallCarveOut, carveOutFile: gpu.carveOutFile ?? undefined }),
  };
  const ram = ramAfter(apu, plan.carveOutBytes);
  if (ram === null) return { plan, ceilingBytes: null };
  const ours = limitFor(ram, needBytes * sharersOf(apu));
  // A limit that the owner has set at run time stays, if it is at least as good.
  const isTheirsGood =
    isChangedLate(apu) &&
    (reading.ttmBytes as number) >= ours &&
    (reading.ttmBytes as number) <= ram;
  const limit = isTheirsGood ? (reading.ttmBytes as number) : ours;
  return { plan: withLimit(apu, plan, limit), ceilingBytes: ceilingUnder(apu, limit, ram) };
}

/** The smallest carve-out that holds `bytes`, if the firmware is likely to offer one. */
function carveOutSetup(apu: Apu, base: Plan, bytes: number): Setup | undefined {
  const { gpu, reading } = apu;
  const machine = ramAfter(apu, 0);
  // The firmware keeps a little of the machine's memory for itself.
  const size = carveOutChoices.find((choice) => choice >= bytes && choice <= 0.77 * (machine ?? 0));
  if (size === undefined) return undefined;
  const plan = { ...base, carveOutBytes: size, carveOutFile: gpu.carveOutFile ?? undefined };
  const isLimitSet = [`${reading.ttmModule ?? 'ttm'}.pages_limit`, 'amdgpu.gttsize'].some(
    (name) => argumentOf(reading, name) !== undefined,
  );
  return {
    plan: isLimitSet ? withLimit(apu, plan, limitFor(ramAfter(apu, size) as number)) : plan,
    ceilingBytes: size,
  };
}

function isChangedLate(apu: Apu): boolean {
  const {
    gpu: { kfdPoolBytes },
    found,
    reading: { ttmBytes },
  } = apu;
  return (
    found.pool === 'gtt' &&
    kfdPoolBytes !== null &&
    ttmBytes !== null &&
    !isNear(kfdPoolBytes * sharersOf(apu), ttmBytes)
  );
}

function gttProblems(apu: Apu, best: Setup): Problem[] {
  const {
    gpu,
    found: { ceilingBytes: ceiling, hipPoolBytes },
    reading,
    needBytes,
  } = apu;
  const [carveOut, gtt, ram] = [
    gpu.carveOutBytes ?? 0,
    gttOf(gpu, reading),
    ramAfter(apu, undefined),
  ];
  const problems: Problem[] = [];
  if (carveOut > harmlessCarveOut) {
    const isOld =
      (kernelOf(reading) ?? Infinity) < 615 || (gtt ?? hipPoolBytes ?? Infinity) <= carveOut;
    const cause = isOld
      ? 'kernels from 6.10 to about 6.15 always use GTT'
      : 'GTT is larger, so it is chosen';
    problems.push({
      id: 'unusedCarveOut',
      problem: `HIP leaves the carve-out of ${inBytes(carveOut)} unused: ${cause}.`,
    });
  }
  if (ceiling !== null && ram !== null) {
    const usual = ceilingUnder(apu, limitFor(ram), ram);
    const isLow = ceiling < (hasNoCarveOut(gpu) ? 0.9 : 0.75) * usual;
    const holdsModelBack =
      problems.length === 0 && ceiling < needBytes && ceiling + 64 * mib < (best.ceilingBytes ?? 0);
    const isRaisedAlone =
      gtt !== null &&
      gtt > ceiling * sharersOf(apu) &&
      !isNear(gtt, ceiling * sharersOf(apu)) &&
      argumentOf(reading, 'amdgpu.gttsize');
    const each = sharersOf(apu) > 1 ? ` on each of ${sharersOf(apu)} APUs,` : '';
    if (isLow || holdsModelBack) {
      const aside = isRaisedAlone ? ' A larger amdgpu.gttsize alone does not raise that.' : '';
      problems.push({
        id: 'lowTtmLimit',
        problem: `HIP can have only ${inBytes(ceiling)}${each} of ${inBytes(ram)} of RAM.${aside}`,
      });
    }
  }
  if (isChangedLate(apu)) {
    const problem = `The TTM limit is ${inBytes(reading.ttmBytes as number)}, but KFD keeps the ${inBytes((gpu.kfdPoolBytes as number) * sharersOf(apu))} that it saw when the driver loaded.`;
    problems.push({ id: 'ttmChangedLate', problem });
  }
  return problems;
}

interface PoolAdvice extends Setup {
  problems: Problem[];
  alternatives: string[];
}

function adviseOnGtt(apu: Apu, base: Plan): PoolAdvice {
  const { gpu, found, reading, needBytes } = apu;
  const setup = gttSetup(apu, base);
  const problems = gttProblems(apu, setup);
  const carveOut = gpu.carveOutBytes ?? 0;
  const isWorthUsing =
    carveOut > Math.max(harmlessCarveOut, found.ceilingBytes ?? Infinity) && carveOut >= needBytes;
  const isOld = problems[0]?.problem.includes('kernels from');
  const useIt = isOld
    ? `use kernel ${goodKernel} or later`
    : `make GTT smaller than the carve-out, with ${reading.ttmModule ?? 'ttm'}.pages_limit`;
  return {
    ...setup,
    problems,
    alternatives: isWorthUsing ? [`${useIt}, and keep the carve-out`] : [],
  };
}

function adviseOnCarveOut(apu: Apu, base: Plan): PoolAdvice {
  const {
    found: { ceilingBytes: ceiling },
    needBytes,
  } = apu;
  const machine = ramAfter(apu, 0) ?? 0;
  const asItIs = { plan: base, ceilingBytes: ceiling, problems: [], alternatives: [] };
  if (ceiling === null || ceiling >= (needBytes || (apu.reading.ramBytes ?? 0) / 4)) return asItIs;
  const viaGtt = gttSetup(apu, base);
  const larger = carveOutSetup(apu, base, needBytes || machine / 3);
  if (!larger && (viaGtt.ceilingBytes ?? Infinity) <= ceiling) return asItIs;
  // On an old kernel a larger carve-out is one change, and GTT takes a new kernel too.
  const [setup, other] =
    larger && (neverUsesGtt(apu) || (viaGtt.ceilingBytes ?? 0) < needBytes)
      ? [larger, viaGtt]
      : [viaGtt, larger];
  return {
    ...setup,
    problems: [
      {
        id: 'smallCarveOut',
        problem: `HIP allocates from the carve-out alone, which is ${inBytes(ceiling)}.`,
      },
    ],
    alternatives:
      other && (other.ceilingBytes ?? 0) >= needBytes ? [describeMachineChanges(other.plan)] : [],
  };
}

/** Every problem has the same remedy, which is the plan. `base` has the changes that are due anyway. */
export function adviseOnPool(apu: Apu, base: Plan): PoolAdvice {
  const { gpu, found, reading } = apu;
  const advice = found.pool === 'gtt' ? adviseOnGtt(apu, base) : adviseOnCarveOut(apu, base);
  const [gtt, ram] = [gttOf(gpu, reading), ramAfter(apu, undefined)];
  if (gtt === null || ram === null || gtt <= ram)
    return advice.problems.length > 0
      ? advice
      : { ...advice, plan: base, ceilingBytes: found.ceilingBytes };

  const problem = `GTT is ${inBytes(gtt)} and RAM only ${inBytes(ram)}, so Vulkan and ggml claim memory that is not there.`;
  const plan = advice.plan.limit
    ? advice.plan
    : withLimit(apu, advice.plan, limitFor(ramAfter(apu, advice.plan.carveOutBytes) as number));
  return { ...advice, plan, problems: [{ id: 'gttExceedsRam', problem }, ...advice.problems] };
}

/** The setup that gives a mapped model room, by returning a large carve-out to the host. */
export const withSmallCarveOut = (apu: Apu, base: Plan): Setup => gttSetup(apu, base);
