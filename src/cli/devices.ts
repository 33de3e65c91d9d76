import { Option } from 'commander';
import type { Device } from '../device/device.js';
import { tell } from './output.js';

export function deviceOption(): Option {
  return new Option('--device <name>', 'auto, virtual, hip[:N] or cuda[:N]').default('auto');
}

export function describeDevice({ name, info }: Pick<Device, 'name' | 'info'>): string {
  if (info.kind === 'virtual') return `${name} (${info.description}, not hardware)`;
  const kind = info.integrated ? 'integrated' : 'discrete';
  return `${name} (${info.description}; ${info.architecture}, ${kind}, ${info.runtime})`;
}

/** Says so if `auto` fell back. */
export function tellChoice({ passedOver }: Pick<Device, 'passedOver'>): void {
  if (passedOver.length > 0) tell(`using the virtual device: ${passedOver.join('; ')}`);
}
