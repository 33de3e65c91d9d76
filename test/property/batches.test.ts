// The checker takes the many accesses of a graph in groups. The oracle takes them one by one.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Sanitizer } from '../../src/index.js';
import { prepareAccesses } from '../../src/sanitize/tracked.js';
import { allRaces } from '../support/oracle.js';
import { checkProperty } from '../support/property.js';

const bufferSize = 160;
const streams = ['s1', 's2'];
const actor = fc.constantFrom('host', ...streams);
const event = fc.nat(1);
const mode = fc.constantFrom('read', 'write');
const buffer = fc.nat(1);
const range = fc.record({
  offset: fc.nat(120),
  size: fc.nat(6),
  strides: fc.array(fc.record({ stride: fc.nat(16), count: fc.nat(3) }), { maxLength: 1 }),
});

// A group needs over eight members to be kept whole, and a lane holds eight such groups.
const group = fc
  .tuple(buffer, mode, fc.array(range, { minLength: 5, maxLength: 14, size: 'max' }))
  .map(([buffer, mode, ranges]) => ranges.map((range) => ({ buffer, mode, range })));
const graph = fc.array(group, { minLength: 1, maxLength: 3 }).map((groups) => groups.flat());
const graphCount = 12;
const graphs = fc.array(graph, { minLength: graphCount, maxLength: graphCount });

const step = (weight, op, fields) => ({
  weight,
  arbitrary: fc.record({ op: fc.constant(op), ...fields }),
});
const steps = fc.array(
  fc.oneof(
    step(40, 'graph', { on: fc.constant('s1'), graph: fc.nat(graphCount - 1) }),
    step(6, 'graph', { on: actor, graph: fc.nat(graphCount - 1) }),
    step(14, 'access', { on: actor, buffer, mode, range }),
    step(8, 'record', { on: fc.constantFrom(...streams), event }),
    step(8, 'wait', { on: actor, event }),
  ),
  { maxLength: 30, size: 'max' },
);

const membersOf = (graphs, step, at) =>
  step.op === 'graph'
    ? graphs[step.graph].map((member, i) => ({ ...member, label: `${step.graph}.${i}` }))
    : [{ ...step, label: `single ${at}` }];
const described = (at, kind, on, earlier, later) =>
  `step ${at}: ${kind} of ${earlier} on ${on} by ${later}`;

function checkerRaces(graphs, steps) {
  const sanitizer = new Sanitizer({ keepGoing: true });
  const buffers = [0, 1].map((i) => sanitizer.buffer(`b${i}`, bufferSize));
  const actors = Object.fromEntries(streams.map((name) => [name, sanitizer.stream(name)]));
  actors.host = sanitizer.host;
  const prepare = (step, at) =>
    prepareAccesses(
      sanitizer.session,
      membersOf(graphs, step, at).map(({ buffer, mode, range, label }) => ({
        label,
        [`${mode}s`]: [{ buffer: buffers[buffer], ...range }],
      })),
    );
  const prepared = graphs.map((_, graph) => prepare({ op: 'graph', graph }));
  const events = [];
  return steps.flatMap((step, at) => {
    const { op, on, event } = step;
    if (op === 'record') events[event] = actors[on].record();
    else if (op !== 'wait') actors[on].accessPrepared(prepared[step.graph] ?? prepare(step, at));
    else if (events[event]) actors[on].wait(events[event]);
    return sanitizer
      .claimFindings()
      .map(({ kind, earlier, later }) =>
        described(at, kind, earlier.on, earlier.label, later.label),
      );
  });
}

function oracleRaces(graphs, steps) {
  const trace = steps.flatMap((step, at) =>
    ['record', 'wait'].includes(step.op)
      ? [step]
      : membersOf(graphs, step, at).map((member) => ({
          ...member,
          op: 'access',
          on: step.on,
          inStep: at,
        })),
  );
  // Of one stream's racing reads, or writes, the checker names the latest.
  const latest = new Map(
    allRaces(trace, bufferSize).map((race) => [`${race.later} ${race.on} ${race.mode}`, race]),
  );
  return [...latest.values()].map(({ kind, on, earlier, later }) =>
    described(trace[later].inStep, kind, on, trace[earlier].label, trace[later].label),
  );
}

test('graphs that are submitted again and again get the findings of the all-pairs oracle', () => {
  const seen = { racy: 0, clean: 0 };
  checkProperty(
    80,
    fc.property(graphs, steps, (graphs, steps) => {
      const expected = oracleRaces(graphs, steps);
      expect(checkerRaces(graphs, steps).sort()).toEqual(expected.sort());
      seen[expected.length > 0 ? 'racy' : 'clean'] += 1;
    }),
  );
  expect(Math.min(seen.racy, seen.clean)).toBeGreaterThan(3);
});
