// Each mutant breaks one rule, by edits of `[file in src, text, replacement]`. `shows` is how the
// fuzzer must notice. A race shows as a finding; the other kinds are for faults that are no race.

const fenced = 'sched/memory/fenced-buffer.ts';
const hostStorage = 'sched/memory/host-storage.ts';
const executor = 'sched/executor.ts';
const jobs = 'sched/planning/jobs.ts';
const splits = 'sched/planning/splits.ts';
const lifetimes = 'sched/planning/lifetimes.ts';
const placement = 'sched/planning/placement.ts';
const scheduler = 'sched/scheduler.ts';
const transfer = 'sched/memory/transfer.ts';
const ring = 'device/ring.ts';

/** Where `condition` holds, a write does not wait for another backend's read. */
const overtakesReads = (condition) => [
  fenced,
  'conflict(earlier, touch)',
  `conflict(${condition} ? { ...earlier, reads: [] } : earlier, touch)`,
];

/** Where `condition` holds of an operand or a result, its launch leaves no fence on it. */
const unfenced = (condition) => [
  [
    jobs,
    'const uses = new Uses();\n  for',
    `const [all, fenced] = [new Uses(), new Uses()];
    const uses = { list: all.list, add(mode, value, span) {
      all.add(mode, value, span);
      if (!(${condition})) fenced.add(mode, value, span);
    } };
    for`,
  ],
  [jobs, 'backend,\n    uses: uses.list,', 'backend, uses: fenced.list,'],
];

const writesIntoCopy = [
  splits,
  'const output = this.#originalOf(root, workspace);',
  'const output = root.tensor === result ? this.#originalOf(root, workspace) : this.#bring({ tensor: result, root }, split, workspace);',
];

const race = (rule, ...edits) => ({ rule, shows: 'finding', edits });
const wrong = (rule, ...edits) => ({ rule, shows: 'wrong-result', edits });
const unruly = (rule, ...edits) => ({ rule, shows: 'broken-rule', edits });

export const safetyMutants = [
  race(
    "a CPU split's result is not rewritten while a device reads it in place",
    ...unfenced("mode === 'reads' && value.home.role === 'exchange' && !backend.isCpu"),
  ),
  race(
    'nor is it by another graph',
    [
      executor,
      'for (const region of sizes.keys())',
      `for (const { copies, launch } of stages)
        for (const { uses } of [...copies, launch]) for (const { touch } of uses) touch.graph = graph;
      for (const region of sizes.keys())`,
    ],
    overtakesReads('on?.isCpu && earlier.graph && earlier.graph !== touch.graph'),
  ),
  race(
    'an input that is reached only through a view is fenced',
    [
      jobs,
      '(operands[i] as GraphOperand).tensor.span',
      '{ ...operands[i].tensor.span, isView: operands[i].root.tensor !== operands[i].tensor }',
    ],
    ...unfenced('value.root.isInput && span.isView'),
  ),
  race(
    "a device's result in host memory is waited for by those who use it",
    ...unfenced("mode === 'writes' && value.home.space.type === 'pinned' && !backend.isCpu"),
  ),
  race("a download of host memory comes after a device's write to it", [
    executor,
    'memory.conflicts(reading).keys()',
    '[]',
  ]),
  race('the CPU waits for the copy of a result that it needs', [
    fenced,
    'writes: span(to)',
    "writes: to.memory.role === 'exchange' ? [] : span(to)",
  ]),
  race("the allocator's reuse of memory waits for its upload", [
    fenced,
    'reads: span(from)',
    "reads: from.memory.role === 'exchange' && backend === to.memory.space.owner && !backend.isCpu ? [] : span(from)",
  ]),
  race(
    "a copy's source is not recycled under a peer's copy",
    [
      splits,
      'return [owner, owner.isPeerOf',
      'return [owner.isPeerOf(target) ? target : owner, owner.isPeerOf',
    ],
    overtakesReads("this.space.type === 'device'"),
  ),
  race(
    "a copy to a peer waits for that peer's last use of its target",
    overtakesReads("this.space.type === 'device'"),
  ),
  race("a stream waits for a peer's event", ['sched/backend.ts', 'this.stream.wait(fence);', '']),
  wrong('an op runs in place only if nothing needs its operand later', [
    lifetimes,
    'input.lastUser === node && canOverwrite',
    'canOverwrite',
  ]),
  wrong('nor over an operand that it also reads through another view', [
    lifetimes,
    'return operands.every(',
    'return operands.some(({ tensor }, i) => inputs[i] === parent && haveSameShape(tensor, result) && tensor.isDense) || operands.every(',
  ]),
  wrong('an output keeps its memory', [lifetimes, 'output.lastUser = undefined;', ';']),
  wrong(
    'a write into a weight runs where the weight lives',
    [placement, '!space || backend.computesOn(space)', 'true'],
    writesIntoCopy,
  ),
  wrong(
    'a write into a result runs where that was computed',
    [placement, 'let unit = this.#producers[root.number];', 'let unit;'],
    writesIntoCopy,
  ),
  wrong('a write into a tensor ends its copies', [splits, 'output.copies = undefined;', '']),
  race('an output that is read early is waited for', [transfer, 'await fence.wait();', '']),
  race('a region that regrows outlives its pending work', [
    'sched/memory/region.ts',
    'heap.retire(slot);',
    'heap.retire(Object.defineProperty(slot, "pending", { value: false }));',
  ]),
  race(
    'a weight that is freed outlives its pending work',
    ['sched/memory/device-storage.ts', 'await this.current.wait();', ''],
    [
      'sched/memory/device-storage.ts',
      'this.#heap.retire(this.current);',
      'this.#heap.retire(Object.defineProperty(this.current, "pending", { value: false }));',
    ],
  ),
  race('disposing of a scheduler waits for its work', [
    scheduler,
    'const ends = await',
    'this.#heap.freeAll();\n      const ends = await',
  ]),
  race("disposing of a device waits for other devices' work on its memory", [
    scheduler,
    'device.lifetime.dependents.add(this.#close);',
    ';',
  ]),
];

export const ringMutants = [
  race('a slot is refilled only after its event', [
    ring,
    'if (next.pending) return this.#moveAfterWait(next, use);',
    '',
  ]),
  race("a slot's event is that of its last use", [
    fenced,
    'user.last = use;',
    'user.last = last.lease.fence.pending ? last : use;',
  ]),
  race('work that comes again moves its fence on', [fenced, 'job.kept.lease.fence = fence;', ';']),
  race('also if other work has used its memory in between', [
    fenced,
    'last.lease.isLast = false;',
    '',
  ]),
  race('it covers flagged inputs', ...unfenced('value.root.isInput')),
  unruly('weights are never copied', [scheduler, 'definition.name, 1)', 'definition.name, 2)']),
  unruly('it stays on one slot while nothing is pending', [
    ring,
    'if (!this.#current.pending) return this.#current;',
    '',
  ]),
  wrong('no cached graph replays an old address', [
    jobs,
    'current.buffer.serial',
    '(current.space.type === "pinned" && !current.buffer.label.startsWith("compute") ? 0 : current.buffer.serial)',
  ]),
  unruly('it has no more slots than its depth', [
    ring,
    'position < this.#depth',
    'position <= this.#depth',
  ]),
  unruly('its memory has a cap', [ring, 'if (this.bytes + size > this.cap) return undefined;', '']),
  race('at the cap it waits', [
    ring,
    'if (next.pending) return',
    'if (next.pending && this.#budget.bytes + this.#slotSize <= this.#budget.cap) return',
  ]),
  race(
    'when an allocation fails it waits',
    [ring, 'if (!slot) return undefined;', 'if (!slot) return void (this.failed = true);'],
    [ring, 'if (next.pending) return', 'if (next.pending && !this.#budget.failed) return'],
  ),
  unruly('a view is lent for the callback alone', [
    'device/buffer.ts',
    'addon().detach(view);',
    '',
  ]),
  unruly('only written inputs move on', [
    executor,
    'const checks =',
    `for (const leaf of leaves)
      if (leaf.isInput) await this.#machine.storageOf(leaf).write(0, 0, () => {});
    const checks =`,
  ]),
  wrong('a partial write carries the other bytes forward', [
    hostStorage,
    'if (buffer !== previous)',
    'if (false)',
  ]),
  unruly('a lasting raw view stays that of the input', [hostStorage, 'this.#ring.pin();', '']),
  wrong(
    'an output that was asked for is never overwritten by a later compute',
    [
      executor,
      'await heap.withRoom(() => heap.allocate(by.hostMemory, size, tensor.name))',
      '((by.staging ??= {})[size] ??= heap.allocate(by.hostMemory, size, tensor.name))',
    ],
    [transfer, 'await fence.wait();', 'await staging.wait();'],
    [transfer, 'heap.retireAfter(staging, take(after))', 'take(after)'],
  ),
  unruly("a write's values are taken during its call", [
    'sched/leaf.ts',
    'write.copyIfWaiting();',
    '',
  ]),
  wrong("no call comes between a step's compute and its outputs", [
    'sched/step.ts',
    'transfers.push(await executor.startTransfer(output));',
    `transfers.push(await (output.root instanceof Leaf
      ? { take: async () => (await this.#calls.enqueue(() => executor.startTransfer(output.root))).take()
            .then((bytes) => bytes.slice(output.span.begin, output.span.end)) }
      : executor.startTransfer(output)));`,
  ]),
];
