import { release } from 'node:os';
import type { Command } from 'commander';
import type { Device } from '../device/device.js';
import { exitCodes } from '../exit-codes.js';
import { problemsOf, type SelftestResult, selftest } from '../selftest/selftest.js';
import { probeDevice } from '../selftest/usable-device.js';
import { describeDevice, deviceOption, tellChoice } from './devices.js';
import { asJson, table } from './output.js';

function toText(device: Device, result: SelftestResult, problems: string[]): string {
  const { contract, policies, busyMs = 0 } = result;
  const passed = contract.filter(({ failure, skipped }) => !failure && !skipped).length;
  const sections = [
    `${describeDevice(device)}\nDevice contract: ${passed} of ${contract.length} checks pass`,
    ...contract.flatMap(({ name, skipped }) =>
      skipped ? `Not run: ${name}, because ${skipped}.` : [],
    ),
  ];
  const [direct] = policies;
  if (direct) {
    const rows = policies.map(({ inputs, right, findings, stepMs }) => [
      inputs,
      right ? 'right' : 'WRONG',
      findings.join(', ') || 'none',
      stepMs.toFixed(1),
    ]);
    sections.push(
      `Each step holds the stream for ${busyMs.toFixed(1)} ms. When timed, the host works as long before it.`,
      table([['inputs', 'result', 'findings', 'ms a step'], ...rows]),
      direct.right
        ? 'direct did not corrupt on this device in this run.'
        : 'direct corrupts on this device.',
    );
  }
  const verdict = 'PASSED: the checker reports direct, and ring equals sync.';
  return [...sections, problems.length > 0 ? `FAILED:\n${problems.join('\n')}` : verdict].join(
    '\n\n',
  );
}

function toJson(
  version: string | undefined,
  device: Device,
  result: SelftestResult,
  problems: string[],
): string {
  // The library's path stays out: this is pasted in public, and a path can name its owner.
  const { library: _, ...info } = device.info;
  const report = {
    version: 1,
    hostfence: version,
    system: { node: process.version, kernel: release(), processor: process.arch },
    device: { name: device.name, ...info },
    passed: problems.length === 0,
    problems,
    ...result,
  };
  return asJson(report);
}

export function addCommand(program: Command): void {
  program
    .command('selftest')
    .description('show the race, its report and its fix on a device, and time each input policy')
    .addOption(deviceOption())
    .option('--json', 'print the result as JSON, for a bug report')
    .action(async (flags: { device: string; json?: boolean }) => {
      const device = await probeDevice(flags.device);
      tellChoice(device);
      const result = await selftest(flags.device);
      const problems = problemsOf(result);
      console.log(
        flags.json
          ? toJson(program.version(), device, result, problems)
          : toText(device, result, problems),
      );
      const raced = result.policies.some(
        ({ inputs, findings }) => inputs !== 'direct' && findings.length > 0,
      );
      if (problems.length > 0) process.exitCode = raced ? exitCodes.finding : exitCodes.unexpected;
    });
}
