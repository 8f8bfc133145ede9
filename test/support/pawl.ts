import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll } from "vitest";
import { connect } from "../../client/index.ts";
import { builtFile, cacheDir } from "../../infra/paths.ts";
import { ensureStack, stopStack } from "../../infra/stack/stack.ts";
import { findTemporal } from "../../infra/stack/temporal-binary.ts";
import { eventually } from "./patience.ts";

const GIT_ENV = {
  PATH: process.env.PATH,
  GIT_CONFIG_GLOBAL: "/dev/null",
  GIT_AUTHOR_NAME: "Owner",
  GIT_AUTHOR_EMAIL: "owner@localhost",
  GIT_COMMITTER_NAME: "Owner",
  GIT_COMMITTER_EMAIL: "owner@localhost",
};

export function git(dir, ...args) {
  return execFileSync("git", ["-C", dir, ...args], { env: GIT_ENV, encoding: "utf8", stdio: "pipe" }).trim();
}

export function writeFiles(dir, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), content, { mode: String(content).startsWith("#!") ? 0o755 : 0o644 });
  }
  return dir;
}

export const block = (name, value) => `\`\`\`${name}\n${JSON.stringify(value)}\n\`\`\``;

/** A shell command that prints one structured answer. */
export const says = (name, value) => `cat <<'ANSWER'\n${block(name, value)}\nANSWER\n`;

export const spends = (costUsd) => `echo '${JSON.stringify({ pawl: "usage", costUsd })}'`;

export const COMMIT = "git add -A && git commit -qm work";

/** What a loop has unless the test names its own. */
export const GATES = [{ kind: "tests-pass", command: "test -f done.txt" }];

/** Passes the default gate. */
export const DONE = `touch done.txt && ${COMMIT}`;

/** A commit that repeats no other iteration's, and passes no gate. */
export const NEW_WORK = `echo "$PAWL_ITERATION" > "file-$PAWL_ITERATION.txt" && ${COMMIT}`;

/** Prints "ready", then waits for the test to create a file. */
export const awaits = (file) => `echo ready; until [ -e ${file} ]; do sleep 0.1; done`;

/** A `command` engine that runs a shell script, with the prompt in $PROMPT. */
export const agent = (script) => ({ engine: "command", command: `PROMPT=$(cat)\n${script}` });

/** An agent with a script for each iteration. The last one serves all later iterations too. */
export const byIteration = (...scripts) =>
  agent(
    `case $PAWL_ITERATION in\n${scripts.map((script, at) => `${at === scripts.length - 1 ? "*" : at + 1}) ${script}\n;;`).join("\n")}\nesac`,
  );

export function verdict(gates, passed = true) {
  const ruled = gates
    .filter((gate) => !gate.holdout)
    .map(({ kind, label }) => ({ kind, label, passed: true, evidence: "It ran." }));
  const ruling = passed
    ? { evidence: "I read the change." }
    : { failing_reason: "The edge case is unhandled.", file_line: "README.md:1" };
  return { per_gate: [...ruled, { kind: "verifier-approves", passed, ...ruling }], overall: passed ? "pass" : "fail" };
}

/** An environment with nothing of this machine's user in it. */
async function scratchEnv(dir, extra = {}) {
  mkdirSync(join(dir, "user"), { recursive: true });
  const passed = ["PATH", "NODE_EXTRA_CA_CERTS"].filter((name) => process.env[name]);
  return {
    ...Object.fromEntries(passed.map((name) => [name, process.env[name]])),
    HOME: join(dir, "user"),
    PAWL_HOME: join(dir, "home"),
    PAWL_CACHE_DIR: cacheDir(process.env),
    PAWL_TEMPORAL_BIN: await findTemporal(process.env),
    ...extra,
  };
}

/** A real installation for the tests of one file: its own home, Temporal server and worker. */
export function installation({
  env: extraEnv = async () => ({}),
  settings = null,
  up = true,
  devbox = { kind: "local" },
} = {}) {
  const dir = realpathSync(mkdtempSync(join(tmpdir(), "pawl-test-")));
  const self = {
    dir,
    home: join(dir, "home"),
    env: undefined,
    pawl: undefined,

    folder: (files = {}) => writeFiles(mkdtempSync(join(dir, "folder-")), files),

    repo(files = { "README.md": "A project.\n" }) {
      const repo = self.folder(files);
      git(repo, "init", "-q", "-b", "main");
      git(repo, "add", "-A");
      git(repo, "commit", "-qm", "Start");
      return repo;
    },

    /** A loop that is verified once `done.txt` is committed, unless the test says otherwise. */
    spec({ gates = GATES, budget, ...rest } = {}) {
      return {
        goal: "Add done.txt.",
        repo: rest.repo ?? self.repo(),
        maker: agent(DONE),
        verifier: agent(says("report_verdict", verdict(gates))),
        gates,
        budget: { errorBackoffMs: 1, ...budget },
        ...rest,
        devbox: { ...devbox, ...rest.devbox },
      };
    },

    start: (spec) => self.pawl.create(self.spec(spec)),
    run: async (spec) => (await self.start(spec)).result(),

    file: (spec) => join(self.folder({ "pawl.yaml": JSON.stringify(self.spec(spec)) }), "pawl.yaml"),

    cli: (args, options = {}) =>
      execa(process.execPath, [builtFile("cli.js"), ...args], {
        cwd: dir,
        reject: false,
        stdin: "ignore",
        extendEnv: false,
        ...options,
        env: { ...self.env, ...options.env },
      }),
  };

  beforeAll(async () => {
    self.env = await scratchEnv(dir, await extraEnv());
    if (settings)
      writeFiles(self.home, {
        "settings.yaml": JSON.stringify(typeof settings === "function" ? settings() : settings),
      });
    if (up) await ensureStack({ home: self.home, env: self.env });
    self.pawl = await connect({ env: self.env });
  });

  afterAll(async () => {
    const live = await self.pawl.list({ status: ["running", "parked", "paused", "waiting"] });
    await Promise.allSettled(live.map(({ id }) => self.pawl.loop(id).cancel()));
    await self.pawl.close();
    await stopStack(self.home);
    if (self.env.DOCKER_HOST && devbox.kind === "docker") await removeSnapshots(self);
    rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
  });

  return self;
}

async function removeSnapshots({ home, env }) {
  const { createDockerKind } = await import("../../activities/devbox/docker.ts");
  await createDockerKind({ home, env }).pruneSnapshots(0);
}

export function reaches(loop, status) {
  return eventually(async () => {
    const summary = await loop.summary();
    if (summary.status !== status) throw new Error(`The loop is ${summary.status}, not ${status}: ${summary.reason}`);
    return summary;
  });
}

/** Resolves when an agent has printed this line, so the test knows where it is. */
export async function hears(loop, text) {
  for await (const line of loop.transcript()) if (line.kind !== "prompt" && line.text.includes(text)) return line.text;
  throw new Error(`The loop stopped without printing "${text}": ${(await loop.summary()).reason}`);
}

export const outcomes = (record) => record.iterations.map(({ outcome }) => outcome);
