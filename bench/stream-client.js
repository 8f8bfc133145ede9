// Stands in for Claude Code: opens many streams at once, and writes down how late each chunk came.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { createInterface } from "node:readline";

const [streams, calls, resultFile] = process.argv.slice(2);
const delaysMs = [];

async function callModel() {
  const headers = { "x-api-key": process.env.ANTHROPIC_API_KEY, "content-type": "application/json" };
  const body = {
    model: "claude-haiku-4-5",
    max_tokens: 1000,
    stream: true,
    messages: [{ role: "user", content: "Go." }],
  };
  const call = request(`${process.env.ANTHROPIC_BASE_URL}/v1/messages`, { method: "POST", headers });
  const [response] = await once(call.end(JSON.stringify(body)), "response");
  if (response.statusCode !== 200) throw new Error(`The call was answered with ${response.statusCode}.`);
  const lines = createInterface({ input: response }).on("line", (line) => {
    const sent = /sent (\d+)/.exec(line)?.[1];
    if (sent) delaysMs.push(Number(process.hrtime.bigint() - BigInt(sent)) / 1e6);
  });
  await once(lines, "close");
}

async function stream() {
  for (let made = 0; made < Number(calls); made++) await callModel();
}

await Promise.all(Array.from({ length: Number(streams) }, stream));
writeFileSync(`${resultFile}.${process.pid}`, JSON.stringify(delaysMs));
console.log(JSON.stringify({ type: "result", subtype: "success", result: "Done." }));
