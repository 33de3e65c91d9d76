// The one set of settings that all of the advice comes to.
import { inBytes } from '../../text.js';

export interface Plan {
  /** The kernel is to be at least this version. */
  kernel?: string;
  carveOutBytes?: number;
  /** The file in sysfs that sets the carve-out, where there is one. */
  carveOutFile?: string;
  /** The TTM limit, and the kernel argument that sets it. */
  limit?: { bytes: number; argument: string };
  /** These are whole kernel arguments, with their values. */
  removeArguments: string[];
  /** Load the model without mapping it. */
  noMmap?: boolean;
  /** The longest context that then fits, if the one that was asked for does not. */
  context?: number;
  /** The largest weights that then fit, if these do with no context. */
  weightBytes?: number;
}

export interface Advice {
  /** Stays the same, whatever the wording. */
  id: string;
  problem: string;
  /** Its part of the plan. */
  change: string;
  /** Each of these would do in the place of `change`. */
  alternatives: string[];
  /** The model does not run without this change. With no model, it is false. */
  isNeeded: boolean;
}

export const nameOfArgument = (argument: string): string =>
  argument.replace(/=.*/, '').replaceAll('-', '_');

/** The plan's changes to the machine as one clause, which is empty if it has none. */
export function describeMachineChanges({
  kernel,
  carveOutBytes,
  carveOutFile,
  limit,
  removeArguments,
}: Plan): string {
  const how = carveOutFile
    ? `by writing its number in ${carveOutFile}_options to ${carveOutFile}`
    : 'in the firmware setup';
  const replaced = limit && nameOfArgument(limit.argument);
  const removed = removeArguments
    .map(nameOfArgument)
    .filter((name) => name !== replaced)
    .join(' or ');
  const parts = [
    kernel && `use kernel ${kernel} or later`,
    carveOutBytes !== undefined &&
      `set the carve-out to ${inBytes(carveOutBytes).replace('.00', '')} ${how}`,
    limit && `boot with ${limit.argument} (${inBytes(limit.bytes)})`,
    removed && `${limit ? '' : 'boot '}without ${removed}`,
  ];
  return parts.filter(Boolean).join(', and ');
}
