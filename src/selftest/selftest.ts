import { deviceContract } from '../contract/contract.js';
import { using } from '../contract/rig.js';
import { compilerFor } from '../device/kernels/compilers.js';
import {
  CompileError,
  type Device,
  type DeviceOptions,
  DeviceTimeoutError,
  type InputPolicy,
  openDevice,
  Sanitizer,
} from '../index.js';
import { inputPolicies } from '../sanitize/options.js';
import { BusyLoop, calibrate } from './busy-loop.js';

const steps = 16;
const leastBusyMs = 8;

function open(name: string, options: DeviceOptions): Device {
  // No step here takes a second, so a hung device should not cost the default minute.
  return openDevice(name, { hostCompute: true, waitTimeoutMs: 10_000, ...options });
}

export interface PolicyOutcome {
  inputs: InputPolicy;
  /** Whether every sum is right, with checking on and with it off. */
  right: boolean;
  /** The kinds of the policy's findings. */
  findings: string[];
  /** The median of three unchecked runs. */
  stepMs: number;
}

export interface SelftestResult {
  /** `skipped` says why a check was not run. */
  contract: { name: string; failure?: string; skipped?: string }[];
  /** How long each step holds the stream, and how long the host works before it in the timed runs. */
  busyMs?: number;
  policies: PolicyOutcome[];
  /** Why the policies could not be compared, if they could not. */
  failure?: string;
}

/** The virtual device is complete without a compiler, which only users' own ops need. */
function lackOfCompiler({ info }: Device): string | undefined {
  try {
    if (info.kind === 'virtual') compilerFor(info);
    return undefined;
  } catch (error) {
    if (error instanceof CompileError) return error.message;
    throw error;
  }
}

async function checkContract(
  device: string,
  lack: string | undefined,
): Promise<SelftestResult['contract']> {
  const results: SelftestResult['contract'] = [];
  for (const { name, run } of deviceContract((options) => open(device, options))) {
    const error = await run().then(
      ({ skipped }) => skipped && new Error(`not run, because ${skipped}`),
      (thrown: Error) => thrown,
    );
    if (lack && error instanceof CompileError) results.push({ name, skipped: lack });
    else results.push(error ? { name, failure: `${error.name}: ${error.message}` } : { name });
    if (error instanceof DeviceTimeoutError) break; // Each further check would take as long.
  }
  return results;
}

async function tryPolicy(
  device: string,
  inputs: InputPolicy,
  { turns, busyMs }: { turns: number; busyMs: number },
): Promise<PolicyOutcome> {
  const runAhead = (opened: Device) => new BusyLoop(opened, inputs, turns).run(steps);
  const sanitizer = new Sanitizer({ keepGoing: true });
  const findings: string[] = [];
  const checked = await using(open(device, { sanitizer }), runAhead).finally(() => {
    findings.push(...sanitizer.claimFindings().map(({ kind }) => kind));
  });
  const unchecked = await using(open(device, { sanitizer: null }), runAhead);

  const times = await using(
    open(device, { sanitizer: null, timing: 'threaded' }),
    async (opened) => {
      const loop = new BusyLoop(opened, inputs, turns);
      await loop.run(4);
      const runs = [
        await loop.run(steps, busyMs),
        await loop.run(steps, busyMs),
        await loop.run(steps, busyMs),
      ];
      return runs.map(({ stepMs }) => stepMs).sort((a, b) => a - b);
    },
  );
  const right = [checked, unchecked].every(({ sums }) =>
    sums.every((sum) => sum === (steps * (steps + 1)) / 2),
  );
  return { inputs, right, findings, stepMs: times[1] as number };
}

/** Runs the device contract, and then the race under each policy. Failures are in the result. */
export async function selftest(device: string): Promise<SelftestResult> {
  const lack = await using(open(device, { sanitizer: null }), async (opened) =>
    lackOfCompiler(opened),
  );
  const result: SelftestResult = { contract: await checkContract(device, lack), policies: [] };
  try {
    const threaded = open(device, { sanitizer: null, timing: 'threaded' });
    const load = await using(threaded, (opened) => calibrate(opened, leastBusyMs));
    result.busyMs = load.busyMs;
    for (const inputs of inputPolicies) result.policies.push(await tryPolicy(device, inputs, load));
  } catch (error) {
    result.failure = String(error);
  }
  return result;
}

/** What went wrong. It is no fault if `direct` gives the right sums: a GPU may win the race. */
export function problemsOf({ contract, policies: outcomes, failure }: SelftestResult): string[] {
  const problems = contract.flatMap((check) =>
    check.failure ? [`${check.name}: ${check.failure}`] : [],
  );
  for (const { inputs, right, findings } of outcomes) {
    if (inputs === 'direct') {
      if (!findings.includes('write-after-read'))
        problems.push('the race of direct was not reported');
    } else {
      if (!right) problems.push(`${inputs} gave wrong sums`);
      if (findings.length > 0) problems.push(`${inputs} has a finding: ${findings.join(', ')}`);
    }
  }
  return failure ? [...problems, `the policies could not be compared: ${failure}`] : problems;
}
