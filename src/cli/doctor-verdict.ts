// The first lines of the doctor's text: whether the model fits, and what to change.
import type { Advice } from '../doctor/advice/plan.js';
import type { Diagnosis } from '../doctor/diagnose.js';
import type { Fit } from '../doctor/fit.js';
import { inBytes } from '../text.js';

type Device = Diagnosis['devices'][number];
type Model = NonNullable<Diagnosis['model']>;

export const poolNames = {
  'carve-out': 'the carve-out',
  gtt: 'GTT',
  shared: 'the carve-out and shared memory',
  vram: 'its own memory',
  ram: 'RAM',
};

const nameOf = ({ gfx, pci, name }: Device): string =>
  [gfx ?? name ?? 'the GPU', pci && `(${pci})`].filter(Boolean).join(' ');

/** A discrete card that holds the model is the better place for it. */
function chosenOf(devices: readonly Device[]): Device | undefined {
  const rankOf = ({ fit, vulkanFit, integrated, ceilingBytes }: Device): number =>
    fit?.answer === 'yes'
      ? integrated
        ? 3
        : 4
      : vulkanFit?.answer === 'yes'
        ? 2
        : (ceilingBytes ?? 0) / 2 ** 53;
  return devices.toSorted((a, b) => rankOf(b) - rankOf(a))[0];
}

function modelVerdict({ devices, advice }: Diagnosis, model: Model): string {
  const subject = `The model${model.context === null ? '' : ` with a context of ${model.context}`} takes ${inBytes(model.totalBytes)}`;
  const device = chosenOf(devices);
  const says = (fit: Fit | undefined): string =>
    ({
      yes: 'fits',
      undecidable: 'may or may not fit',
      no: 'does not fit',
      overflow: 'does not fit',
    })[fit?.answer ?? 'undecidable'];
  if (!device) return `${subject}. There is no AMD GPU, and it ${says(model.fit)} in RAM.`;
  const [hip, vulkan] = [says(device.fit), says(device.vulkanFit)];
  const both =
    hip === vulkan
      ? `${hip} under HIP ${hip === 'does not fit' ? 'or' : 'and'} under Vulkan`
      : `${hip} under HIP, and ${vulkan} under Vulkan`;
  const needed = advice.filter(({ isNeeded }) => isNeeded).map(({ id }) => id);
  const willFit =
    device.fit?.answer !== 'yes' &&
    needed.some((id) => id !== 'mappedLoad') &&
    !needed.includes('tooLarge');
  return `${subject}. On ${nameOf(device)} it ${both}.${willFit ? ' With the change below, it will.' : ''}`;
}

function machineVerdict({ devices, machineBytes }: Diagnosis): string {
  const device = chosenOf(devices);
  if (!device) return 'No AMD GPU was found.';
  if (device.ceilingBytes === null)
    return `It is not known how much memory ${nameOf(device)} can have.`;
  const whole =
    device.integrated && machineBytes !== null ? `, of the machine's ${inBytes(machineBytes)}` : '';
  return `Under HIP, ${nameOf(device)} can have ${inBytes(device.ceilingBytes)}${whole}.`;
}

/** Problems with one remedy are told together. */
function adviceLines(advice: readonly Advice[], title: string): string[] {
  return [...new Set(advice.map(({ change }) => change))].flatMap((change, index) => {
    const same = advice.filter((each) => each.change === change);
    return [
      `${index === 0 ? title : 'Also'}: ${change}.`,
      ...[...new Set(same.map(({ problem }) => `  Why: ${problem}`))],
      ...[...new Set(same.flatMap(({ alternatives }) => alternatives))].map(
        (other) => `  Alternative: ${other}.`,
      ),
    ];
  });
}

function engineLines({ devices, plan }: Diagnosis, model: Model): string[] {
  if (devices.length === 0 || model.context === null || plan.weightBytes !== undefined) return [];
  const { cacheType, parallel } = model;
  const context = plan.context ?? model.context;
  const isUsual = cacheType === 'f16';
  const llama = [
    'llama-server -m MODEL -ngl 99',
    `-c ${context} -np ${parallel}`,
    !isUsual && `-fa on -ctk ${cacheType} -ctv ${cacheType}`,
    plan.noMmap && '--no-mmap',
  ];
  const ollama = [
    `OLLAMA_CONTEXT_LENGTH=${Math.floor(context / parallel)} OLLAMA_NUM_PARALLEL=${parallel}`,
    !isUsual && `OLLAMA_FLASH_ATTENTION=1 OLLAMA_KV_CACHE_TYPE=${cacheType}`,
    'ollama serve',
  ];
  const isInOllama = ['f16', 'q8_0', 'q4_0'].includes(cacheType);
  return [
    'To run it:',
    ...[llama, ...(isInOllama ? [ollama] : [])].map(
      (words) => `  ${words.filter(Boolean).join(' ')}`,
    ),
  ];
}

/** Each paragraph is a list of lines. */
export function verdictParagraphs(diagnosis: Diagnosis): string[][] {
  const { model, advice, plan, devices } = diagnosis;
  const urgent = model ? advice.filter(({ isNeeded }) => isNeeded) : advice;
  const optional = advice.filter(
    (each) => !urgent.includes(each) && !urgent.some(({ change }) => change === each.change),
  );
  const related = advice.filter((each) => !optional.includes(each));
  const isBusy = model?.fits === 'no' && urgent.length === 0 && devices.length > 0;
  const calm = isBusy
    ? 'It would fit on an idle machine, so end the programs that use its memory.'
    : 'Nothing has to change.';
  const isCalm = urgent.length === 0 && devices.length > 0 && model?.fits !== 'undecidable';
  const steps = plan.steps.flatMap(({ where, apply, undo }) => [
    `${{ kernel: 'The kernel', firmware: 'The firmware', GRUB: 'With GRUB', 'systemd-boot': 'With systemd-boot' }[where]}: ${apply}`,
    `  To undo it, ${undo}`,
  ]);
  return [
    [
      model ? modelVerdict(diagnosis, model) : machineVerdict(diagnosis),
      ...(isCalm ? [calm] : []),
      ...adviceLines(related, 'Change this'),
    ],
    adviceLines(optional, 'Optional'),
    steps,
    model ? engineLines(diagnosis, model) : [],
  ];
}
