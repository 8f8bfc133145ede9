import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Connection } from "@temporalio/client";
import { onTestFinished } from "vitest";
import { identify } from "../../infra/stack/process-id.ts";
import { stopStack } from "../../infra/stack/stack.ts";
import { findTemporal } from "../../infra/stack/temporal-binary.ts";
import { embeddedSettings } from "../../infra/temporal.ts";

/** Keeps the worker's contract and does no work. It leaves what it saw beside its own file, outside the home. */
const WORKER = `
const { existsSync, writeFileSync } = require("node:fs");
if (process.env.BREAK || existsSync(__dirname + "/broken")) {
  console.error("the worker is broken");
  process.exit(3);
}
writeFileSync(__dirname + "/env.json", JSON.stringify(process.env));
process.on("disconnect", () => process.exit());
process.on("SIGTERM", () => {
  const [host, port] = process.env.TEMPORAL_ADDRESS.split(":");
  const leave = (server) => (writeFileSync(__dirname + "/server-at-stop", server), process.exit());
  require("node:net").connect(port, host, () => leave("up")).on("error", () => leave("down"));
});
process.send("ready");
`;

export function scratch() {
  const dir = mkdtempSync(join(tmpdir(), "pawl-stack-"));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  return dir;
}

/** Options for `ensureStack`, in a home of their own that is stopped after the test. */
export async function newStack(env = {}) {
  const dir = scratch();
  const home = join(dir, "a home");
  const workerFile = join(dir, "worker.cjs");
  writeFileSync(workerFile, WORKER);
  onTestFinished(() => stopStack(home));
  return {
    dir,
    home,
    workerFile,
    env: { PATH: process.env.PATH, HOME: dir, PAWL_TEMPORAL_BIN: await findTemporal(process.env), ...env },
    workerEnv: () => JSON.parse(readFileSync(join(dir, "env.json"), "utf8")),
  };
}

export async function connectTo({ temporalAddress }) {
  const connection = await Connection.connect(embeddedSettings(temporalAddress).connectionOptions);
  onTestFinished(() => connection.close());
  return connection;
}

export const alive = ({ workerPid, serverPid, supervisorPid }) =>
  [workerPid, serverPid, supervisorPid].filter((pid) => identify(pid));
