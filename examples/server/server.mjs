// A continuous-batching server: each step computes tokens of whichever clients are there.
// docs/server.md walks through it.
import { Graph, ops, Scheduler } from 'hostfence';
import { loadDecoder } from './model.mjs';

/** @import { Device, Leaf } from 'hostfence' */
/** @typedef {{ prompt: number[], count: number }} Request */
/** @typedef {{ tokens: number[], logits: Float32Array }} Answer The logits are the last token's. */
/**
 * @typedef {object} Client
 * @property {number[]} tokens The prompt, then what has been generated.
 * @property {number} end How many tokens that is to become.
 * @property {number} submitted How many of them steps have been given.
 * @property {number[]} cells Its rows of the caches, by position. Empty until it is admitted.
 * @property {(logits: Float32Array) => void} resolve
 * @property {(error: unknown) => void} reject
 */
/** @typedef {{ client: Client, position: number }} Row One token of a step. */

/** With two, the host prepares one step while the device computes the other. */
const mostStepsInFlight = 2;

/**
 * Gives a function that continues a prompt greedily.
 * @param {Device} device
 * @param {string} folder A Hugging Face checkpoint.
 */
export async function startServer(device, folder, { chunkSize = 32, cacheSize = 512 } = {}) {
  const scheduler = new Scheduler(device);
  const decoder = await loadDecoder(scheduler, folder, cacheSize);
  const tokens = scheduler.input('tokens', 'i32', [chunkSize]);
  const positions = scheduler.input('positions', 'i32', [chunkSize]);
  const cells = scheduler.input('cells', 'i32', [chunkSize]);
  const wanted = scheduler.input('wanted', 'i32', [chunkSize]);
  const mask = scheduler.input('mask', 'f32', [cacheSize, chunkSize]);
  const freeCells = [...Array(cacheSize).keys()];
  /** @type {Set<Client>} In order of arrival. */
  const clients = new Set();
  /** @type {Map<string, ReturnType<typeof buildGraph>>} */
  const graphs = new Map();
  let stepsInFlight = 0;

  /** A ragged chunk uses the front of each input. */
  function buildGraph(/** @type {number} */ length, /** @type {number} */ outputs) {
    /** @type {(input: Leaf, end?: number) => ReturnType<typeof ops.slice>} */
    const front = (input, end = length) => ops.slice(input, input.shape.length - 1, 0, end);
    const logits = decoder.logitsOf({
      tokens: front(tokens),
      positions: front(positions),
      cells: front(cells),
      mask: front(mask),
      wanted: front(wanted, outputs),
    });
    const next = ops.argmax(logits).named('next');
    return { graph: new Graph([next, logits]), next, logits };
  }

  /** Takes tokens from clients in order of arrival, as long as they fit the chunk and the caches. */
  function nextRows() {
    /** @type {Row[]} */
    const rows = [];
    for (const client of clients) {
      // Its last token is never fed back, and so needs no cell.
      if (client.cells.length === 0 && client.end - 1 > freeCells.length) break;
      if (client.cells.length === 0) client.cells = freeCells.splice(0, client.end - 1);
      while (rows.length < chunkSize && client.submitted < client.tokens.length)
        rows.push({ client, position: client.submitted++ });
    }
    return rows;
  }

  /** Each token sees its own client's cells, up to its own. */
  function fillMask(/** @type {Row[]} */ rows, /** @type {Float32Array} */ view) {
    view.fill(-Infinity);
    for (const [i, { client, position }] of rows.entries())
      for (const cell of client.cells.slice(0, position + 1)) view[i * cacheSize + cell] = 0;
  }

  /** @param {Row[]} rows */
  async function runStep(rows) {
    const lasts = rows.filter(({ client, position }) => position === client.tokens.length - 1);
    const key = `${rows.length} ${lasts.length}`;
    const { graph, next, logits } = graphs.get(key) ?? buildGraph(rows.length, lasts.length);
    graphs.set(key, { graph, next, logits });
    /** @type {(values: (number | undefined)[]) => number[]} */
    const padded = (values) => Array.from({ length: chunkSize }, (_, i) => values[i] ?? 0);

    const [chosen, scores] = await scheduler.step(
      graph,
      [
        [tokens, padded(rows.map(({ client, position }) => client.tokens[position]))],
        [positions, padded(rows.map(({ position }) => position))],
        [cells, padded(rows.map(({ client, position }) => client.cells[position]))],
        [wanted, padded(lasts.map((row) => rows.indexOf(row)))],
        [mask, (view) => fillMask(rows, view)],
      ],
      { outputs: [next, logits] },
    );
    for (const [i, { client }] of lasts.entries()) {
      if (client.tokens.push(Number(chosen[i])) < client.end) continue;
      leave(client);
      client.resolve(scores.slice(i * decoder.vocabulary, (i + 1) * decoder.vocabulary));
    }
  }

  /** Steps take effect in order, so its cells can be given out while one still uses them. */
  function leave(/** @type {Client} */ client) {
    if (clients.delete(client)) freeCells.push(...client.cells);
  }

  function pump() {
    while (stepsInFlight < mostStepsInFlight) {
      const rows = nextRows();
      if (rows.length === 0) return;
      stepsInFlight += 1;
      runStep(rows)
        .catch((error) => {
          for (const { client } of rows) client.reject(error);
        })
        .finally(() => {
          stepsInFlight -= 1;
          pump();
        });
    }
  }

  /** @type {(request: Request, signal?: AbortSignal) => Promise<Answer>} */
  return async function generate({ prompt, count }, signal) {
    signal?.throwIfAborted();
    // The scheduler would refuse a bad token too, but with it the step of other clients.
    const isToken = (/** @type {number} */ id) => id >>> 0 === id && id < decoder.vocabulary;
    if (!Array.isArray(prompt) || prompt.length === 0 || !prompt.every(isToken))
      throw new RangeError(`a prompt is one or more token ids below ${decoder.vocabulary}`);
    if (!Number.isInteger(count) || count < 1 || prompt.length + count - 1 > cacheSize)
      throw new RangeError(`count must be from 1 to ${cacheSize + 1} less the prompt's length`);

    const all = [...prompt];
    let cancel = () => {};
    const logits = await new Promise((resolve, reject) => {
      /** @type {Client} */
      const client = {
        ...{ tokens: all, end: all.length + count, submitted: 0, cells: [], resolve },
        reject(error) {
          leave(client);
          reject(error);
          pump();
        },
      };
      cancel = () => client.reject(signal?.reason);
      signal?.addEventListener('abort', cancel);
      clients.add(client);
      pump();
    }).finally(() => signal?.removeEventListener('abort', cancel));
    return { tokens: all.slice(-count), logits };
  };
}
