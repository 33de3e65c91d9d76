// node examples/server/main.mjs [CHECKPOINT], with the port in PORT. By default, a tiny random model.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { openDevice } from 'hostfence';
import { tinyCheckpoint } from './checkpoint.mjs';
import { startServer } from './server.mjs';

const [, , given] = process.argv;
const { folder, remove } = given ? { folder: given, remove() {} } : tinyCheckpoint();
const generate = await startServer(openDevice('auto'), folder).finally(remove);

const server = createServer(async (request, response) => {
  const hangUp = new AbortController();
  response.on('close', () => hangUp.abort());
  try {
    const { prompt, count } = Object(await json(request));
    const { tokens } = await generate({ prompt, count }, hangUp.signal);
    response.end(`${JSON.stringify(tokens)}\n`);
  } catch (error) {
    const isClientsFault = error instanceof RangeError || error instanceof SyntaxError;
    response.writeHead(isClientsFault ? 400 : 500).end(`${error}\n`);
  }
});
server.listen(Number(process.env.PORT ?? 8080), '127.0.0.1', () => {
  console.log(`Listening on http://127.0.0.1:${Object(server.address()).port}`);
});
