import { instance } from '@viz-js/viz';
import { expect, test } from 'vitest';
import { Graph, openDevice, ops, Scheduler } from '../../src/index.js';

test('Graphviz draws a plan’s splits and fences, and names stay text', async () => {
  const name = '"]; evil [label="\\N\\l &lt;<b>\\';
  const first = openDevice('virtual');
  const devices = [first, openDevice('virtual:1', { peer: first })];
  const scheduler = new Scheduler(devices);
  const [a, b] = devices.map((on) => scheduler.tensor('weight', 'f32', [2, 2], { on }));
  const hidden = ops.mulMat(a, scheduler.input('x', 'f32', [2])).named(name);
  const plan = scheduler.plan(new Graph([ops.mulMat(b, hidden)]));

  const graphviz = await instance();
  const { objects, edges } = graphviz.renderJSON(plan.toDot());
  const entities = { quot: '"', lt: '<', gt: '>', amp: '&', '#39': "'", '#160': ' ' };
  const drawn = [
    ...graphviz.renderString(plan.toDot(), { format: 'svg' }).matchAll(/monospace.*?>(.*)</g),
  ].map(([, text]) => text.replace(/&(#?\w+);/g, (_, entity) => entities[entity]));
  expect(objects).toHaveLength(2);
  expect(drawn).toEqual(
    String(plan)
      .split('\n')
      .filter((line) => !line.startsWith('memory')),
  );
  expect(drawn.join()).toContain(name);
  expect(edges).toHaveLength(1 + plan.splits.flatMap(({ fences }) => fences).length);
});
