import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import type { Device } from '../index.js';
import { counted } from '../text.js';
import { requireCount, requireFunction, requireSome } from '../validate.js';
import { attempt, inTime, type RunOptions, runSettings } from './attempt.js';
import { differences, type Numbers, numbersOf, type Outputs } from './compare.js';
import { type Failure, FuzzError } from './failure.js';
import { Interleaving } from './interleaving.js';
import { type Client, type Traffic, traffics } from './traffic.js';

export interface ServerTrial {
  /** A new virtual device, with checking on. It is disposed afterwards. */
  readonly device: Device;
  /** The most items that the server is to put in one step. */
  readonly chunkSize: number;
  /** Await it in place of I/O of your own. Anything else may happen meanwhile. */
  pause(): Promise<void>;
}

export interface FuzzServerOptions<Request> extends RunOptions {
  /** Each client sends one of these. */
  requests: readonly Request[];
  /** The right answer. By default, the one that the request gets from a server of its own. */
  expected?(request: Request): Outputs;
  /** The most clients in one run. @defaultValue 6 */
  maxClients?: number;
  /** @defaultValue 8 */
  maxChunkSize?: number;
}

type Handler<Request> = (request: Request, signal: AbortSignal) => Promise<Outputs>;
type Start<Request> = (trial: ServerTrial) => Handler<Request> | Promise<Handler<Request>>;

/** Gives no answer if the client cancels and the server rejects for that reason. */
async function answerTo(
  send: (signal: AbortSignal) => Promise<Outputs>,
  { request, patience }: Client,
  name: string,
  interleaving: Interleaving,
): Promise<Numbers | undefined> {
  const controller = new AbortController();
  const { signal } = controller;
  const { events } = interleaving;
  let isWaiting = true;
  events.push(`${name} sends request ${request}`);
  if (patience !== null) {
    void interleaving.pass(patience).then(() => {
      if (!isWaiting) return;
      events.push(`${name} cancels`);
      controller.abort();
    });
  }
  try {
    const answer = numbersOf('the handler', await send(signal));
    events.push(`${name} is answered`);
    return answer;
  } catch (error) {
    if (signal.aborted && (error as Error | undefined)?.name === 'AbortError') return undefined;
    events.push(`${name} gets an error`);
    throw error;
  } finally {
    isWaiting = false;
  }
}

async function serve<Request>(
  handle: Handler<Request>,
  requests: readonly Request[],
  clients: readonly Client[],
  interleaving: Interleaving,
): Promise<(Numbers | undefined)[]> {
  const answers: Promise<Numbers | undefined>[] = [];
  for (const [number, client] of clients.entries()) {
    if (number > 0 && client.delay > 0) await interleaving.pass(client.delay);
    const send = (signal: AbortSignal) => handle(requests[client.request] as Request, signal);
    const answer = answerTo(send, client, `client ${number}`, interleaving);
    answer.catch(() => {}); // `Promise.all` throws the failure below.
    answers.push(answer);
  }
  return Promise.all(answers);
}

/**
 * Starts your server many times, and varies its clients' arrivals and cancellations, its chunk
 * size, the device's timing, and the order in which its waits end. Each run must have no finding,
 * and each client must get the answer that it gets alone. Otherwise this rejects with a `FuzzError`
 * for the simplest run that fails.
 */
export async function fuzzServer<Request>(
  options: FuzzServerOptions<Request>,
  start: Start<Request>,
): Promise<{ runs: number; seed: number; answers: number; cancellations: number }> {
  const keys = ['requests', 'expected', 'maxClients', 'maxChunkSize'] as const;
  const { tolerance, runs, seed, timeoutSeconds } = runSettings(options, keys, 1);
  const { requests, expected, maxClients = 6, maxChunkSize = 8 } = options;
  requireSome('requests', requests);
  requireFunction('the server', start);
  if (expected !== undefined) requireFunction('expected', expected);
  const limits = {
    requests: requests.length,
    clients: requireCount('maxClients', maxClients, 2),
    chunkSize: requireCount('maxChunkSize', maxChunkSize, 1),
  };

  const rightAnswers = requests.map(
    (request): Numbers | undefined => expected && numbersOf('expected', expected(request)),
  );
  const totals = { answers: 0, cancellations: 0 };
  let didWork = false;
  const judge = (answer: Numbers | undefined, { request }: Client, number: number): string[] => {
    totals[answer ? 'answers' : 'cancellations'] += 1;
    if (!answer) return [];
    rightAnswers[request] ??= answer;
    const wrong = differences(answer, rightAnswers[request], tolerance);
    return wrong.map((difference) => `for client ${number}, ${difference}`);
  };

  const run = async (traffic: Traffic): Promise<FuzzError | undefined> => {
    const { clients, chunkSize, timing, order } = traffic;
    const interleaving = new Interleaving(order);
    const failure = await attempt(timing, async (device, sanitizer) => {
      let isServing = false;
      const pause = () => (isServing ? interleaving.pass(1) : setImmediate());
      const served = async () => {
        const handle = await start({ device, chunkSize, pause });
        requireFunction('what the server gives', handle);
        const before = sanitizer.report().stats.submits;
        isServing = true;
        sanitizer.session.holdWait = (wait) => interleaving.hold(wait);
        const answers = await interleaving.runUntil(serve(handle, requests, clients, interleaving));
        didWork ||= sanitizer.report().stats.submits > before;
        return clients.flatMap((client, number) => judge(answers[number], client, number));
      };
      return inTime(served(), timeoutSeconds).finally(() => interleaving.end());
    });
    return failure && errorFor(traffic, interleaving.events, seed, failure);
  };

  // The first answer to each request is the right one, so each is sent alone first.
  for (const request of requests.keys()) {
    const [order] = fc.sample(fc.scheduler(), { seed, numRuns: 1 }) as [fc.Scheduler];
    const clients = [{ request, delay: 0, patience: null }];
    const error = await run({ clients, chunkSize: maxChunkSize, timing: 'late', order });
    if (error) throw error;
  }
  if (!didWork) {
    const message = 'the server gave its device no work, so nothing was checked';
    throw new FuzzError(message, { kind: 'error', message });
  }
  totals.answers = 0;

  let simplest: FuzzError | undefined;
  const property = fc.asyncProperty(traffics(limits), async (traffic) => {
    const error = await run(traffic);
    // A finding leads to a line, so shrinking must not trade it for a mere wrong result.
    if (!error || (simplest?.failure.finding && !error.failure.finding)) return true;
    simplest = error;
    return false;
  });
  const { failed, errorInstance } = await fc.check(property, { seed, numRuns: runs });
  if (failed) throw simplest ?? errorInstance;
  return { runs, seed, ...totals };
}

function errorFor(
  { clients, chunkSize, timing }: Traffic,
  events: readonly string[],
  seed: number,
  failure: Failure,
): FuzzError {
  const run = `${counted(clients.length, 'client')}, chunks of ${chunkSize}, timing ${timing} and seed ${seed}`;
  const story = events.length > 0 ? `\nIn order: ${events.join('; ')}.` : '';
  return new FuzzError(`fails with ${run}:\n${failure.message}${story}`, failure);
}
