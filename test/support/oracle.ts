// The second opinion on the checker. It shares no idea with it: no clocks and no ranges, but an
// explicit happens-before graph, sets of single bytes, and every pair of accesses compared.

function bytesOf({ offset, size, strides }) {
  let starts = [offset];
  for (const { stride, count } of strides) {
    starts = starts.flatMap((start) => Array.from({ length: count }, (_, i) => start + i * stride));
  }
  return new Set(starts.flatMap((start) => Array.from({ length: size }, (_, i) => start + i)));
}

function kindOf(earlier, later) {
  if (earlier === 'free') return 'use-after-free';
  if (later === 'free') return 'free-in-flight';
  return `${later}-after-${earlier}`;
}

/** For each step, all the steps that happen before it. */
function predecessorsOf(trace) {
  const predecessors = [];
  const latestOn = new Map();
  const recordings = new Map();
  for (const [i, step] of trace.entries()) {
    const direct = [latestOn.get(step.on), latestOn.get('host')];
    if (step.op === 'wait') direct.push(recordings.get(step.event));
    if (step.op === 'record') recordings.set(step.event, i);
    const known = direct.filter((j) => j !== undefined);
    predecessors.push(new Set(known.flatMap((j) => [j, ...predecessors[j]])));
    latestOn.set(step.on, i);
  }
  return predecessors;
}

/** Every racing pair, as `{ later, kind, earlier, on, offset, size }` with step numbers. */
export function allRaces(trace, bufferSize) {
  const predecessors = predecessorsOf(trace);
  const touches = trace.flatMap((step, at) => {
    if (step.op !== 'access' && step.op !== 'free') return [];
    const whole = { offset: 0, size: bufferSize, strides: [] };
    return [{ at, ...step, mode: step.mode ?? 'free', bytes: bytesOf(step.range ?? whole) }];
  });

  const races = [];
  for (const [position, later] of touches.entries()) {
    const before = touches.slice(0, position).filter(({ buffer }) => buffer === later.buffer);
    const freed = before.find(({ mode }) => mode === 'free');
    for (const earlier of freed ? [freed] : before) {
      const bothRead = earlier.mode === 'read' && later.mode === 'read';
      if (!freed && (bothRead || predecessors[later.at].has(earlier.at))) continue;
      const common = [...later.bytes].filter((byte) => earlier.bytes.has(byte));
      if (common.length === 0) continue;
      const offset = Math.min(...common);
      races.push({
        later: later.at,
        kind: kindOf(earlier.mode, later.mode),
        earlier: earlier.at,
        on: earlier.on,
        mode: earlier.mode,
        offset,
        size: Math.max(...common) + 1 - offset,
      });
    }
  }
  return races;
}
