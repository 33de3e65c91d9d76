// parse-lines FILE: the baseline of `check`. It avoids readline, which would double its time.
import { createReadStream } from 'node:fs';

let open = '';
for await (const text of createReadStream(process.argv[2] as string, 'utf8')) {
  const lines = (open + text).split('\n');
  open = lines.pop() as string;
  for (const line of lines) JSON.parse(line);
}
