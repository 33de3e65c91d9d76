// Puts all of the advice together, as one plan for the GPU that the model will run on.
import { type GpuDiagnosis, isDisplayOnly, systemLimitOf } from '../../memory/gpu.js';
import type { GpuReading, Reading } from '../../platform/reading.js';
import { inBytes } from '../../text.js';
import { longestContextIn, needOf, type Workload } from '../model/need.js';
import { type Apu, adviseOnPool, type Setup, withSmallCarveOut } from './linux-pool.js';
import { driverRemedies, environmentRemedies, idleArgumentsOf } from './machine.js';
import { type Advice, describeMachineChanges, type Plan } from './plan.js';

const adviceOf = (given: Pick<Advice, 'id' | 'problem' | 'change'> & Partial<Advice>): Advice => ({
  alternatives: [],
  isNeeded: false,
  ...given,
});

/** There is none if a discrete card is the better choice: it holds the model, or the APU only drives a display. */
function apuToTune(
  reading: Reading,
  devices: readonly GpuDiagnosis[],
  needBytes: number,
): Apu | undefined {
  const cards = devices.filter(({ integrated }) => integrated === false);
  if (needBytes > 0 && cards.some(({ ceilingBytes }) => needBytes <= (ceilingBytes ?? 0)))
    return undefined;
  const index = reading.devices.findIndex(
    (gpu, i) => devices[i]?.integrated && !(cards.length > 0 && isDisplayOnly(gpu)),
  );
  return index < 0
    ? undefined
    : {
        gpu: reading.devices[index] as GpuReading,
        found: devices[index] as GpuDiagnosis,
        reading,
        needBytes,
      };
}

function onLinux(apu: Apu, base: Plan): Setup & { advice: Advice[] } {
  const { plan, ceilingBytes, problems, alternatives } = adviseOnPool(apu, base);
  const change = describeMachineChanges(plan);
  const isNeeded = apu.needBytes > (apu.found.ceilingBytes ?? Infinity);
  // Without the size of RAM there is no number to give.
  const rest =
    plan.limit || ceilingBytes !== null
      ? ''
      : `, and raise ${apu.reading.ttmModule ?? 'ttm'}.pages_limit to most of the RAM`;
  return {
    plan,
    ceilingBytes,
    advice: problems.map((problem) => ({
      ...problem,
      change: (change + rest).replace(/^, and /, ''),
      alternatives,
      isNeeded,
    })),
  };
}

function onWindows(
  { gpu: { carveOutBytes }, found, needBytes }: Apu,
  plan: Plan,
): Setup & { advice: Advice[] } {
  const outside = carveOutBytes !== null &&
    needBytes > carveOutBytes && {
      id: 'modelOutsideCarveOut',
      problem: `The carve-out of ${inBytes(carveOutBytes)} does not hold the model, and on Windows the part in shared memory is much slower.`,
      change: `set the carve-out (Variable Graphics Memory) to more than ${inBytes(needBytes)}`,
    };
  return {
    plan,
    ceilingBytes: found.ceilingBytes,
    advice: outside && needBytes <= (found.ceilingBytes ?? Infinity) ? [adviceOf(outside)] : [],
  };
}

/** Says what would fit, if the model does not even under the plan. */
function shrinkWorkload(workload: Workload, ceiling: number, plan: Plan): Advice {
  const { totalBytes } = needOf(workload);
  const longest = workload.context === undefined ? 0 : longestContextIn(ceiling, workload);
  const offload = 'leave some layers on the CPU, with -ngl in llama.cpp or num_gpu in Ollama';
  const common = {
    id: 'tooLarge',
    problem: `The model takes ${inBytes(totalBytes)}, and the GPU can have at most ${inBytes(ceiling)}.`,
    isNeeded: true,
  };
  if (longest > 0) {
    plan.context = longest;
    const isHalfEnough =
      workload.cacheType === 'f16' &&
      needOf({ ...workload, cacheType: 'q8_0' }).totalBytes <= ceiling;
    const quantize =
      'quantize the cache, with -ctk q8_0 -ctv q8_0 in llama.cpp or OLLAMA_KV_CACHE_TYPE=q8_0';
    return {
      ...common,
      change: `use a context of ${longest}, with -c ${longest} in llama.cpp or OLLAMA_CONTEXT_LENGTH=${longest / workload.parallel}`,
      alternatives: [...(isHalfEnough ? [quantize] : []), offload],
    };
  }
  // A context that takes most of the memory would leave no room for any model worth running.
  const empty = { ...workload, weightBytes: 0 };
  const context =
    workload.context && Math.min(workload.context, longestContextIn(ceiling / 2, empty));
  if (context && context !== workload.context) plan.context = context;
  const rest = needOf({ ...empty, context: plan.context ?? workload.context }).totalBytes;
  plan.weightBytes = Math.max(0, Math.floor(ceiling - rest));
  return {
    ...common,
    change: `use a smaller quantization of the model, of at most ${inBytes(plan.weightBytes)}${plan.context ? `, and a context of ${plan.context}` : ''}`,
    alternatives: [offload],
  };
}

/** The driver pins the mapped file while it copies from it, in RAM that the carve-out has taken or the copy needs. */
function mappedLoad(apu: Apu, plan: Plan, weightBytes: number): Advice | undefined {
  const { gpu, found, reading } = apu;
  if (reading.ramBytes === null || reading.ramIsContainers) return undefined;
  const carveOut = plan.carveOutBytes ?? gpu.carveOutBytes ?? 0;
  const ramBytes =
    reading.ramBytes + (plan.carveOutBytes === undefined ? 0 : (gpu.carveOutBytes ?? 0) - carveOut);
  const isInCarveOut =
    plan.carveOutBytes === undefined
      ? found.pool === 'carve-out' && !plan.kernel
      : carveOut >= weightBytes;
  if ((isInCarveOut ? 1 : 2) * weightBytes <= (systemLimitOf({ ...reading, ramBytes }) as number))
    return undefined;
  plan.noMmap = true;
  const shrunk =
    isInCarveOut &&
    plan.carveOutBytes === undefined &&
    withSmallCarveOut(apu, { removeArguments: [] });
  return {
    id: 'mappedLoad',
    problem: isInCarveOut
      ? `A mapped load of ${inBytes(weightBytes)} stalls, because the host has only ${inBytes(ramBytes)} of RAM beside the carve-out.`
      : `A mapped load holds the weights twice, which stalls with ${inBytes(ramBytes)} of RAM.`,
    change: 'turn mmap off, with --no-mmap in llama.cpp or `PARAMETER use_mmap false` in Ollama',
    alternatives: [
      ...(shrunk &&
      2 * weightBytes <= (systemLimitOf({ ...reading, ramBytes: ramBytes + carveOut }) as number)
        ? [describeMachineChanges(shrunk.plan)]
        : []),
      'start the engine with the variables of `hostfence env --check-runtime`, which stages mapped uploads (experimental)',
    ],
    isNeeded: true,
  };
}

export function advise(
  reading: Reading,
  devices: readonly GpuDiagnosis[],
  workload: Workload | undefined,
): { advice: Advice[]; plan: Plan } {
  const needBytes = workload ? needOf(workload).totalBytes : 0;
  const idle = idleArgumentsOf(reading);
  const base: Plan = { removeArguments: idle.flatMap(({ given }) => given) };
  const apu = apuToTune(reading, devices, needBytes);
  const isLinux = reading.platform === 'linux';
  const { plan, ceilingBytes, advice } = apu
    ? (isLinux ? onLinux : onWindows)(apu, base)
    : { plan: base, ceilingBytes: null, advice: [] };

  const others = devices.filter((found) => found !== apu?.found && found.integrated === false);
  const ceilings = [...(apu ? [ceilingBytes] : []), ...others.map((found) => found.ceilingBytes)];
  const most =
    ceilings.length === 0 || ceilings.includes(null)
      ? Infinity
      : Math.max(...(ceilings as number[]));
  if (workload && needBytes > most) advice.push(shrinkWorkload(workload, most, plan));
  const mapped =
    apu &&
    isLinux &&
    workload?.isMapped &&
    mappedLoad(apu, plan, plan.weightBytes ?? workload.weightBytes);
  const remedies = [
    ...reading.devices.flatMap((gpu, i) =>
      driverRemedies(gpu, devices[i] as GpuDiagnosis, reading),
    ),
    ...idle.map(({ id, problem }) => ({ id, problem, change: describeMachineChanges(plan) })),
    ...environmentRemedies(reading, devices),
  ];
  const isBusy =
    !!apu &&
    needBytes > (apu.found.largestAllocationBytes ?? Infinity) &&
    needBytes <= (apu.found.ceilingBytes ?? 0);
  return {
    advice: [
      ...advice,
      ...(mapped ? [mapped] : []),
      ...remedies.map((remedy) =>
        adviceOf({ ...remedy, isNeeded: isBusy && remedy.id === 'gttInUse' }),
      ),
    ],
    plan,
  };
}
