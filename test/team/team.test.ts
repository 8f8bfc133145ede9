import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { connect as connectHttp2, createSecureServer } from "node:http2";
import { join } from "node:path";
import { beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { connectTemporal } from "../../client/connection.ts";
import { eventually } from "../support/patience.ts";
import {
  agent,
  awaits,
  byIteration,
  COMMIT,
  DONE,
  git,
  hears,
  outcomes,
  reaches,
  says,
  spends,
  verdict,
  writeFiles,
} from "../support/pawl.ts";
import { hasPostgres } from "../support/postgres.ts";
import { team } from "../support/team.ts";

describe.runIf(hasPostgres)("a team", () => {
  const site = team();
  let a;
  beforeAll(() => {
    a = site.worker("a");
    return a.start();
  });

  const logged = (worker, message) =>
    worker
      .log()
      .split("\n")
      .filter((line) => line.includes(`"msg":"${message}"`))
      .map((line) => JSON.parse(line));

  it("refuses a second worker on one home, and a worker or client with another record", async () => {
    const [twin, stranger, client] = await Promise.all([
      site.cli(["worker"], { env: { PAWL_HOME: a.home } }),
      site.cli(["worker"], { env: { PAWL_DATABASE_URL: "", PAWL_HOME: site.folder() } }),
      site.cli(["start", site.file()], { env: { PAWL_DATABASE_URL: "" } }),
    ]);
    expect(twin).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("already runs on") });
    for (const refused of [stranger, client]) {
      expect(refused).toMatchObject({ exitCode: 2, stderr: expect.stringContaining("same PAWL_DATABASE_URL") });
    }
  });

  it("loses no turn, spend or transcript while Postgres is down, and logs and counts it all", async () => {
    const marks = site.folder();
    const loop = await site.start({
      maker: agent(`${awaits(`${marks}/go`)}; ${spends(1)}; echo unheard; ${DONE}; touch ${marks}/ended`),
    });
    await hears(loop, "ready");
    await site.postgres.crash();
    writeFileSync(join(marks, "go"), "");
    await eventually(() => expect(readdirSync(marks)).toContain("ended"));
    await site.postgres.start();
    expect(await loop.result()).toMatchObject({ stopReason: "verified", iteration: 1, costUsd: 1 });
    await hears(loop, "unheard");

    expect(logged(a, "iteration ended")).toMatchObject([{ loopId: loop.id, n: 1, outcome: "verified", costUsd: 1 }]);
    const [{ metrics }] = logged(a, "worker ready");
    expect(metrics).toMatch(/^127\.0\.0\.1:/);
    await eventually(async () => {
      const page = await (await fetch(`http://${metrics}/metrics`)).text();
      expect(page).toMatch(/^pawl_stops_total\{.*reason="verified".*\} 1$/m);
      expect(page).toMatch(/^pawl_step_seconds_bucket\{.*step="makerTurn".*le="3600"/m);
      expect(page).toMatch(/^pawl_loops\{/m);
      expect(page).toMatch(/^temporal_/m);
    });
  });

  it("moves loops off a host that has frozen, claims and all, and shuts that host out when it wakes", async () => {
    const marks = site.folder();
    const [repo, closed] = [site.repo(), site.repo()];
    const held = {
      kind: "eval-script",
      label: "held",
      command: "sh held/check",
      holdout: join(site.folder({ "held/check": "test -f done.txt" }), "held"),
    };
    const moved = await site.start({
      repo,
      gates: [held],
      claims: ["src"],
      maker: byIteration(
        `touch first; ${COMMIT}`,
        `${spends(1)}; ${awaits(`${marks}/frozen`)}; touch late; ${COMMIT}; touch draft`,
        `${awaits(`${marks}/queued`)}; test -f first && ${DONE}`,
      ),
    });
    // This one's commit is graded and never pushed, so the other host must not take the branch for it.
    writeFiles(closed, { ".git/hooks/pre-receive": "#!/bin/sh\nexit 1" });
    const gates = [{ kind: "tests-pass", command: "true" }];
    const unpushed = await site.start({
      repo: closed,
      gates,
      budget: { maxIterations: 1 },
      verifier: agent(`${awaits(`${marks}/frozen`)}\n${says("report_verdict", verdict(gates))}`),
    });
    await Promise.all([hears(moved, "ready"), hears(unpushed, "ready")]);
    await eventually(() => git(repo, "rev-parse", `pawl/${moved.id}`));

    a.signal("SIGSTOP");
    onTestFinished(() => a.signal("SIGCONT"));
    writeFileSync(join(marks, "frozen"), "");
    rmSync(join(closed, ".git/hooks/pre-receive"));
    await site.worker("b").start();
    // The other worker took the claim, and it outlasts the move.
    const next = await site.start({ repo, claims: ["src/a.ts"], maker: agent(awaits(`${marks}/never`)) });
    expect((await reaches(next, "parked")).reason).toContain(moved.id);
    const last = await site.start({ repo, claims: ["*.ts"] });
    await reaches(last, "parked");
    writeFileSync(join(marks, "queued"), "");
    const record = await moved.result();
    await hears(next, "ready");
    expect([outcomes(record), record.costUsd]).toEqual([["red", "error", "verified"], 1]);
    expect((await unpushed.result()).iterations).toMatchObject([
      { outcome: "error", reason: expect.stringContaining("never pushed") },
    ]);

    a.signal("SIGCONT");
    await eventually(() =>
      expect(logged(a, "step ended")).toContainEqual(
        expect.objectContaining({ loopId: moved.id, n: 2, step: "makerTurn" }),
      ),
    );
    expect(await last.summary()).toMatchObject({ status: "parked", iteration: 0 });
    const temporal = await connectTemporal(site.env, site.env.TEMPORAL_ADDRESS);
    await temporal.workflow
      .getHandle(next.id)
      .terminate()
      .finally(() => temporal.connection.close());
    // A worker sweeps soon after it starts, and then only every minute. That also ends the other worker's claim.
    await a.kill("SIGTERM");
    await a.start();
    expect((await last.result()).stopReason).toBe("verified");
    await eventually(() => expect(readdirSync(join(a.home, "boxes"))).toEqual([]));
    const after = await moved.record();
    expect([after.sha, after.iterations, git(repo, "rev-parse", record.branch)]).toEqual([
      record.sha,
      record.iterations,
      record.sha,
    ]);
    const [, saved, mirror] = /its box held is commit (\w+) in its (.+)\./.exec(after.timeline.at(-1).message);
    expect(git(mirror, "ls-tree", "--name-only", saved).split("\n")).toEqual(["README.md", "draft", "first", "late"]);
  });

  it("says so when no worker answers, and starts nothing", async () => {
    await Promise.all(site.workers.map((worker) => worker.kill("SIGTERM")));
    const before = await site.pawl.list();
    const refusals = await Promise.all(Array.from({ length: 10 }, () => site.start().catch(({ message }) => message)));
    // Ten, because the refusal races the end of the check's workflow.
    expect(new Set(refusals)).toEqual(
      new Set(["Checking the loop failed: no worker answered. Start one with `pawl worker`."]),
    );
    expect(await site.pawl.list()).toHaveLength(before.length);
  });

  it("is joined over TLS with an API key", async () => {
    const dir = site.folder();
    const openssl = (args) => execFileSync("openssl", args.split(" "), { cwd: dir, stdio: "pipe" });
    const issue = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
    openssl(`${issue} -subj /CN=authority -keyout ca.key -out ca.pem`);
    openssl(
      `${issue} -subj /CN=temporal -keyout key.pem -out cert.pem -CA ca.pem -CAkey ca.key ` +
        "-addext subjectAltName=DNS:temporal.test -addext basicConstraints=CA:FALSE",
    );
    const [key, cert] = ["key.pem", "cert.pem"].map((name) => readFileSync(join(dir, name)));
    const front = await startFront(site.env.TEMPORAL_ADDRESS, { key, cert }, "Bearer the-team-key");
    const env = {
      TEMPORAL_ADDRESS: front.address,
      TEMPORAL_API_KEY: "the-team-key",
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: join(dir, "ca.pem"),
      TEMPORAL_TLS_SERVER_NAME: "temporal.test",
    };
    await Promise.all(site.workers.map((worker) => worker.kill("SIGTERM")));
    const worker = site.cli(["worker"], { env: { ...env, PAWL_HOME: site.folder() } });
    onTestFinished(() => worker.kill() && worker.then(() => {}));
    let log = "";
    worker.stderr.on("data", (chunk) => (log += chunk));
    await eventually(() => expect(log).toContain("worker ready"));

    const [run, wrongClient, wrongWorker] = await Promise.all([
      site.cli(["run", site.file(), "--json"], { env }),
      site.cli(["start", site.file()], { env: { ...env, TEMPORAL_API_KEY: "another-key" } }),
      site.cli(["worker"], { env: { ...env, TEMPORAL_API_KEY: "another-key", PAWL_HOME: site.folder() } }),
    ]);
    expect(JSON.parse(run.stdout)).toMatchObject({ stopReason: "verified" });
    for (const refused of [wrongClient, wrongWorker]) {
      expect(refused).toMatchObject({ failed: true, stderr: expect.stringContaining("unknown key") });
    }
  });
});

/** The development server has neither TLS nor keys, so this stands before it and demands both. */
async function startFront(upstreamAddress, credentials, authorization) {
  const upstream = connectHttp2(`http://${upstreamAddress}`).on("error", () => {});
  const server = createSecureServer(credentials).on("stream", (stream, headers) => {
    stream.on("error", () => {});
    if (headers.authorization !== authorization) {
      const refusal = { "content-type": "application/grpc", "grpc-status": 16, "grpc-message": "unknown key" };
      return stream.respond(refusal, { endStream: true });
    }
    const call = upstream.request({ ...headers, ":scheme": "http" }).on("error", () => stream.destroy());
    stream.on("close", () => call.destroy()).pipe(call);
    call.on("response", (reply) => {
      if (stream.destroyed) return;
      if (reply["grpc-status"]) return stream.respond(reply, { endStream: true });
      const trailers = {};
      call.on("trailers", (given) => Object.assign(trailers, given));
      stream.respond(reply, { waitForTrailers: true });
      call.pipe(stream.on("wantTrailers", () => stream.sendTrailers(trailers)));
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    upstream.destroy();
    server.close();
  });
  return { address: `127.0.0.1:${server.address().port}` };
}
