// Runs each row in a process and a scratch folder of its own, so that whatever it leaves can be found and removed.
import { fork } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, readdirSync, realpathSync, rmSync } from "node:fs";
import { availableParallelism, cpus, loadavg, release, tmpdir, totalmem, type } from "node:os";
import { join } from "node:path";
import { Argument, program } from "commander";
import { execa } from "execa";
import { installPeer, PEER } from "./peer.js";
import { BASE_ENV, CLI, IMAGE } from "./support.js";
import { judged, table } from "./table.js";

const USUAL = ["gap", "start", "pull-request", "cli"];
const fileOf = (row) => new URL(`${row}.js`, import.meta.url);
const ROWS = [...USUAL, "large", "long", "memory", "gateway", "parked", "features", "dashboard", "plans"].filter(
  (row) => existsSync(fileOf(row)),
);

program
  .name("npm run bench --")
  .description("Measures Pawl beside its peer. Needs Linux and Docker; PAWL_BENCH_IMAGE is an image with Node and git.")
  .addArgument(new Argument("[rows...]", `default: ${USUAL.join(", ")}`).choices([...ROWS, "all"]))
  .option("--json", "print one JSON value")
  .option("--quick", "shrink every size, to check the harness: the figures mean nothing")
  .option("--long-in-docker", "use Docker for the 500 iterations, which takes some minutes more")
  .parse();
const { json, quick = false, longInDocker } = program.opts();
const rows = program.args.includes("all") ? ROWS : program.args.length > 0 ? program.args : USUAL;
const flags = [...(quick ? ["--quick"] : []), ...(longInDocker ? ["--long-in-docker"] : [])];
const ROW_LIMIT_MS = (rows.includes("plans") ? 20 : 10) * 60_000;

/** The image's name, and a label that every container and snapshot made from it inherits. */
const RUN = `pawl-bench-${randomUUID().slice(0, 8)}`;

// Detached, so that a second Ctrl-C does not cut the cleaning short.
const run = (file, args, options) => execa(file, args, { detached: true, timeout: 300_000, ...options });
const docker = async (args, options) => (await run("docker", args, options)).stdout;

/** The peer needs a home and an entry point that stays up. Pawl uses neither. */
function deriveImage() {
  const input = `FROM ${IMAGE}
LABEL ${RUN}=1
USER 0
RUN mkdir -p /home/agent && chmod 777 /home/agent
USER ${process.getuid()}:${process.getgid()}
STOPSIGNAL SIGKILL
ENTRYPOINT ["sleep", "infinity"]`;
  return docker(["build", "--quiet", "--force-rm", "--network=none", "--tag", RUN, "-"], { input });
}

async function removeLabelled(list, remove, ...filters) {
  const found = await docker([...list, "--quiet", `--filter=label=${RUN}`, ...filters]);
  if (found) await docker([...remove, "--force", ...new Set(found.split("\n"))], { reject: false });
}

async function cleanUp(scratch) {
  for (const home of readdirSync(scratch).map((name) => join(scratch, name, "home"))) {
    if (!existsSync(join(home, "stack"))) continue;
    await run(process.execPath, [CLI, "down"], {
      env: { ...BASE_ENV, PAWL_HOME: home },
      extendEnv: false,
      reject: false,
    });
  }
  await removeLabelled(["ps", "--all"], ["rm", "--volumes"]);
  await removeLabelled(["images"], ["rmi"], "--filter=label=pawl.home");
  rmSync(scratch, { recursive: true, force: true, maxRetries: 5 });
}

const interrupt = new AbortController();
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => interrupt.abort());

async function runRow(row) {
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), "pawl-bench-")));
  const env = { ...process.env, TMPDIR: scratch, PAWL_BENCH_IMAGE: RUN };
  const child = fork(fileOf(row), flags, { env, detached: true, stdio: ["ignore", 2, 2, "ipc"] });
  const results = [];
  child.on("message", (result) => results.push({ row, ...judged(result) }));
  function endGroup() {
    try {
      process.kill(-child.pid, "SIGKILL");
    } catch (error) {
      if (error.code !== "ESRCH") throw error;
    }
  }
  const limit = setTimeout(endGroup, ROW_LIMIT_MS);
  interrupt.signal.onabort = endGroup;
  const [code] = await once(child, "close");
  clearTimeout(limit);
  interrupt.signal.onabort = null;
  endGroup();
  await cleanUp(scratch);
  if (code === 0 || interrupt.signal.aborted) return results;
  const failure = code === null ? `Killed. A row may take ${ROW_LIMIT_MS / 1000} s.` : "Its error is on stderr.";
  return [...results, { row, measure: row, failure, met: false }];
}

const hardware = {
  cpu: `${availableParallelism()} x ${cpus()[0].model}`,
  memory: `${(totalmem() / 2 ** 30).toFixed(1)} GiB`,
  system: `${type()} ${release()}`,
  node: process.version,
  docker: await docker(["version", "--format={{.Server.Version}}"]).catch((error) =>
    program.error(`No Docker engine answers. Start one, or set DOCKER_HOST. ${error.stderr}`),
  ),
  loadBefore: loadavg()[0],
};

const results = [];
try {
  await Promise.all([installPeer(), deriveImage()]);
  for (const row of rows) {
    if (interrupt.signal.aborted) break;
    const began = Date.now();
    process.stderr.write(`${row} ... `);
    results.push(...(await runRow(row)));
    process.stderr.write(`${Math.round((Date.now() - began) / 1000)} s\n`);
  }
} finally {
  await docker(["rmi", RUN], { reject: false });
}

const setting = { ...hardware, image: IMAGE, peer: PEER };
if (json) console.log(JSON.stringify({ quick, setting, results }, null, 2));
else {
  console.log(`\n${table(results)}\n`);
  for (const [name, value] of Object.entries(setting)) console.log(`${name}: ${value}`);
  if (quick) console.log("\nThese are --quick sizes: the figures mean nothing.");
}
process.exitCode = interrupt.signal.aborted ? 130 : Number(results.some(({ failure }) => failure));
