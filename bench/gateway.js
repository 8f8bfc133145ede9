// The delay that a real worker and box add to a streamed chunk, against the same streams taken straight from the model.
import { EventEmitter, once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { execa } from "execa";
import { quote } from "shell-quote";
import { redLoop } from "./stand-in.js";
import { LOCAL, makeRepo, median, percentile, report, serve, size, withInstallation } from "./support.js";

const STREAMS = size(50, 10);
/** One turn may have only so many calls in flight. */
const TURNS = 5;
/** Each stream is this many calls in a row, so that reserving and charging happen while others stream. */
const CALLS = size(4, 2);
const CHUNKS = size(250, 20);
const CHUNK_EVERY_MS = 20;
/** The streams start over this long, once the boxes have. */
const SPREAD_MS = size(2000, 0);

let opened = 0;
const gate = new EventEmitter().setMaxListeners(STREAMS);

const model = await serve(async (request, response) => {
  request.resume();
  const send = (type, fields) => response.write(`event: ${type}\ndata: ${JSON.stringify({ type, ...fields })}\n\n`);
  response.writeHead(200, { "content-type": "text/event-stream" });
  send("message_start", { message: { model: "claude-haiku-4-5", usage: { input_tokens: 10, output_tokens: 1 } } });
  if (opened < STREAMS) {
    const open = once(gate, "open");
    if (++opened === STREAMS) gate.emit("open");
    await open;
    await sleep(SPREAD_MS * (1 + Math.random()));
  }
  for (let chunk = 0; chunk < CHUNKS; chunk++) {
    // Every process of a machine reads the same monotonic clock.
    send("content_block_delta", { index: 0, delta: { type: "text_delta", text: `sent ${process.hrtime.bigint()} ` } });
    await sleep(CHUNK_EVERY_MS);
  }
  send("message_delta", { delta: { stop_reason: "end_turn" }, usage: { output_tokens: CHUNKS } });
  send("message_stop");
  response.end();
});

const bin = mkdtempSync(join(tmpdir(), "bin-"));
const [claude, resultFile] = [join(bin, "claude"), join(bin, "delays.json")];
const client = [
  process.execPath,
  fileURLToPath(new URL("stream-client.js", import.meta.url)),
  `${STREAMS / TURNS}`,
  `${CALLS}`,
  resultFile,
];
writeFileSync(claude, `#!/bin/sh\ncat > /dev/null\nexec ${quote(client)}\n`, { mode: 0o755 });
const env = {
  PATH: bin + delimiter + process.env.PATH,
  ANTHROPIC_BASE_URL: model,
  ANTHROPIC_API_KEY: "key-of-the-loopback-model",
};

function takeDelays(why) {
  const files = readdirSync(bin)
    .map((name) => join(bin, name))
    .filter((file) => file.startsWith(resultFile));
  const delays = files.flatMap((file) => JSON.parse(readFileSync(file, "utf8")));
  if (delays.length !== STREAMS * CALLS * CHUNKS) throw new Error(`${delays.length} chunks came: ${why}`);
  for (const file of files) rmSync(file);
  opened = 0;
  return delays;
}

const together = (start) => Promise.all(Array.from({ length: TURNS }, start));

await together(() => execa(claude, { env, extendEnv: false, stdin: "ignore" }));
const direct = takeDelays("the direct streams were cut short");

const through = await withInstallation(async ({ pawl, dir }) => {
  const spec = redLoop({ repo: makeRepo(dir), turns: 1, devbox: LOCAL });
  await pawl.up();
  const loops = await together(() => pawl.create({ ...spec, maker: { engine: "claude" } }));
  // This process is the model too, and following the loop would hold its chunks up.
  await sleep(2 * SPREAD_MS + CALLS * CHUNKS * CHUNK_EVERY_MS + 3000);
  const [first] = await Promise.all(loops.map((loop) => loop.result()));
  return takeDelays(first.iterations[0]?.reason);
}, env);

const p99 = (delays) => percentile(delays, 0.99);
const spread = (delays) => `median ${median(delays).toFixed(2)} ms, p99 ${p99(delays).toFixed(2)} ms`;
report({
  measure: `Gateway's added delay a chunk, p99, ${STREAMS} streams`,
  unit: "ms",
  pawl: p99(through) - p99(direct),
  max: 5,
  notes: [
    `${1000 / CHUNK_EVERY_MS} chunks a second in each stream, into the local boxes of ${TURNS} loops`,
    `through the gateway: ${spread(through)}`,
    `direct: ${spread(direct)}`,
  ],
});
