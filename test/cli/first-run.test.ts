import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { dockerHost, hasDocker, images } from "../support/docker.ts";
import { eventually } from "../support/patience.ts";
import { git, installation, writeFiles } from "../support/pawl.ts";

const site = installation({
  up: false,
  devbox: { kind: hasDocker ? "docker" : "local" },
  env: async () => ({ DOCKER_HOST: dockerHost }),
});
const local = { kind: "local" };
const noDocker = { DOCKER_HOST: `unix://${join(site.dir, "none.sock")}` };

const NODE_PROJECT = {
  "package.json": JSON.stringify({ scripts: { build: "cp sum.js built.js", test: "node --test sum.test.js" } }),
  "sum.js": "module.exports = (a, b) => a - b;\n",
  "sum.test.js": 'require("node:test")("adds", () => require("node:assert").equal(require("./built.js")(1, 2), 3));\n',
};

describe.concurrent("init", () => {
  it.skipIf(!hasDocker)("writes what a run with no file chooses, and that works in a container", async () => {
    // The project asks for a Node that only this engine has, so that nothing is pulled.
    execFileSync("docker", ["-H", dockerHost, "tag", images.node, "node:99"]);
    const cwd = site.repo({ ...NODE_PROJECT, ".nvmrc": "99\n" });
    const dryRun = () => site.cli(["run", "--goal", "Add.", "--dry-run", "--json"], { cwd });
    const withNoFile = await dryRun();
    await site.cli(["init"], { cwd });
    const { stdout, stderr } = await dryRun();
    execFileSync("docker", ["-H", dockerHost, "rmi", "node:99"]);
    const terms = /^Goal[\s\S]*^Budget.*/m;
    expect(terms.exec(stderr)[0]).toBe(terms.exec(withNoFile.stderr)[0]);
    expect(stderr).not.toContain("will not see");
    expect(JSON.parse(stdout).gates).toMatchObject([
      { kind: "build-succeeds", passed: true },
      { kind: "tests-pass", passed: false, reason: expect.stringContaining('its report has failed tests: "') },
    ]);
  });

  it("leaves no goal to spend on by accident, and never overwrites", async () => {
    const cwd = site.repo({ ...NODE_PROJECT, "lib/a.js": "" });
    expect((await site.cli(["init"], { cwd: join(cwd, "lib") })).exitCode).toBe(0);
    const written = readFileSync(join(cwd, "pawl.yaml"), "utf8");
    expect(written).toMatch(/^# yaml-language-server: \$schema=https:\S+\/dist\/loop\.schema\.json\n/);
    expect(await site.cli(["run"], { cwd: join(cwd, "lib") })).toMatchObject({
      exitCode: 2,
      stderr: expect.stringMatching(/pawl\.yaml:\d+: goal: is required/),
    });
    expect(await site.cli(["init", "--goal", "Other."], { cwd })).toMatchObject({ exitCode: 2 });
    expect(readFileSync(join(cwd, "pawl.yaml"), "utf8")).toBe(written);
  });
});

describe.concurrent("a dry run", () => {
  it("needs no key, takes the flag's goal, runs held-out gates, and names the work that it cannot see", async () => {
    const clone = site.folder();
    git(clone, "clone", "-q", site.repo(), ".");
    git(clone, "commit", "-q", "--allow-empty", "-m", "Unpushed");
    const gates = [{ kind: "eval-script", command: "sh held/check.sh", holdout: "held" }];
    writeFiles(clone, {
      "pawl.yaml": JSON.stringify({ goal: "The file's goal.", maker: "claude", devbox: local, gates }),
      "held/check.sh": "echo not yet; exit 3",
      "draft.txt": "",
    });
    const { exitCode, stdout, stderr } = await site.cli(["run", "--dry-run", "--goal", "Fix #12."], { cwd: clone });
    expect([exitCode, stdout]).toEqual([
      0,
      expect.stringMatching(/Fix #12\.[\s\S]*✗ eval-script: exited 3\n.*not yet/),
    ]);
    expect(stdout).not.toContain("The file's goal");
    expect(stderr).toContain("uncommitted work in 1 path (draft.txt)");
    expect(stderr).toContain("1 commit of main that origin's main lacks. Push first.");

    git(clone, "switch", "-qc", "feature");
    git(clone, "push", "-q", "origin", "feature");
    expect((await site.cli(["run", "--dry-run"], { cwd: clone })).stderr).toMatch(/1 commit of feature .*--branch/);
  });

  it("fails when install does", async () => {
    const file = site.file({ devbox: { ...local, install: "echo no such package; false" } });
    expect(await site.cli(["run", file, "--dry-run"])).toMatchObject({
      exitCode: 1,
      stdout: expect.stringMatching(/devbox\.install exited 1.*\n.*no such package/),
    });
  });

  it("clears up after an interrupt", async () => {
    const home = site.folder();
    const started = site.folder();
    const file = site.file({
      devbox: local,
      gates: [{ kind: "tests-pass", command: `touch ${started}/a; sleep 3000`, timeoutMs: "1h" }],
    });
    const run = site.cli(["run", file, "--dry-run"], { env: { PAWL_HOME: home } });
    await eventually(() => expect(readdirSync(started)).toEqual(["a"]));
    run.kill("SIGINT");
    await run;
    await eventually(() => expect(readdirSync(home).filter((name) => name.startsWith("dry-run"))).toEqual([]));
  });
});

describe.concurrent("doctor", () => {
  it("goes on after each failure, and gives its mend", async () => {
    const { exitCode, stdout } = await site.cli(["doctor", "--json"], { cwd: site.repo(NODE_PROJECT), env: noDocker });
    const checks = Object.fromEntries(JSON.parse(stdout).checks.map((check) => [check.name, check]));
    expect(exitCode).toBe(1);
    expect(checks).toMatchObject({
      Temporal: { status: "ok" },
      Keys: { status: "fail", mend: expect.stringContaining("ANTHROPIC_API_KEY") },
      Docker: { status: "fail", mend: expect.stringContaining("DOCKER_HOST") },
      Push: { status: "ok" },
    });
  });

  it("passes a loop that can run, and pushes nothing", async () => {
    const repo = site.repo();
    const file = site.file({ repo, devbox: { image: images.node } });
    expect(await site.cli(["doctor", file])).toMatchObject({
      exitCode: 0,
      stdout: expect.stringMatching(/✓ +Engines/),
    });
    expect(git(repo, "branch", "--format=%(refname:short)")).toBe("main");
  });

  it("finds a remote that can be read and not pushed to", async () => {
    const repo = site.repo();
    git(repo, "config", "receive.unpackLimit", "not a number");
    const { exitCode, stdout } = await site.cli(["doctor", site.file({ repo, devbox: local })]);
    expect([exitCode, stdout]).toEqual([1, expect.stringMatching(/✓ +Repository.*\n✗ +Push/)]);
  });
});

it("speaks SSH to an engine at an ssh:// address, and names it when that fails", async ({ onTestFinished }) => {
  const heard = [];
  const server = createServer((socket) => socket.once("data", (data) => heard.push(`${data}`) && socket.destroy()));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => server.close());
  const DOCKER_HOST = `ssh://owner@127.0.0.1:${server.address().port}`;
  // ssh finds its settings and keys through /etc/passwd, whatever HOME is.
  const bin = site.folder({ ssh: `#!/bin/sh\nPATH='${site.env.PATH}' exec ssh -F none -o IdentityFile=none "$@"\n` });
  const file = site.file({ devbox: { kind: "docker", image: images.node } });
  const { stderr } = await site.cli(["start", file], { env: { DOCKER_HOST, PATH: `${bin}:${site.env.PATH}` } });
  expect(stderr).toContain(`No Docker engine answers (${DOCKER_HOST}`);
  expect(heard).toEqual([expect.stringMatching(/^SSH-2\.0-/)]);
});

it("has started no stack and recorded no loop so far", async () => {
  expect(await site.pawl.list()).toEqual([]);
  expect((await site.cli(["status"])).stdout).toContain("down");
});
