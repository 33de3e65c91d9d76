// How an owner carries a plan out, and takes it back.
import type { Reading } from '../../platform/reading.js';
import { inBytes } from '../../text.js';
import type { Plan } from './plan.js';

export interface Step {
  /** `GRUB` and `systemd-boot` are two ways to do one thing. */
  where: 'kernel' | 'firmware' | 'GRUB' | 'systemd-boot';
  apply: string;
  undo: string;
}

function bootSteps({ limit, removeArguments }: Plan): Step[] {
  if (!limit && removeArguments.length === 0) return [];
  const [added, removed] = [limit?.argument, removeArguments.join(' ')];
  const edit = (add: string | undefined, remove: string | undefined): string =>
    [remove && `remove ${remove}`, add && `add ${add}`].filter(Boolean).join(' and ');
  const undo = `${edit(removed, added)} in the same way. If it does not boot, press e in the boot menu and do that there.`;
  return [
    {
      where: 'GRUB',
      apply: `In GRUB_CMDLINE_LINUX_DEFAULT of /etc/default/grub, ${edit(added, removed)}. Run \`sudo update-grub\`, and reboot. Fedora has \`grubby --update-kernel=ALL\` for this.`,
      undo,
    },
    {
      where: 'systemd-boot',
      apply: `On the options line of your entry in /boot/loader/entries, ${edit(added, removed)}, and reboot. Do the same in /etc/kernel/cmdline if you have it, so that the next kernel keeps the change.`,
      undo,
    },
  ];
}

export function stepsOf(plan: Plan, reading: Reading, oldCarveOut: number | null): Step[] {
  const { kernel, carveOutBytes, carveOutFile } = plan;
  const size = inBytes(carveOutBytes ?? 0).replace('.00', '');
  const steps: (Step | false)[] = [
    kernel !== undefined && {
      where: 'kernel',
      apply: `Install kernel ${kernel} or later from your distribution.`,
      undo: `choose ${reading.kernel ?? 'the old one'} in the boot menu.`,
    },
    carveOutBytes !== undefined && {
      where: 'firmware',
      apply: carveOutFile
        ? `Find ${size} in ${carveOutFile}_options, write its number to ${carveOutFile} as root, and reboot.`
        : `Enter the firmware setup (\`systemctl reboot --firmware-setup\`), and set the carve-out to ${size}. It is called UMA Frame Buffer Size, iGPU Memory or Dedicated Graphics Memory.`,
      undo: `set it back to ${oldCarveOut === null ? 'what it was' : inBytes(oldCarveOut).replace('.00', '')}.`,
    },
  ];
  return [...steps.filter((step) => !!step), ...bootSteps(plan)];
}
