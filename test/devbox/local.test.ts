import { execFileSync, spawn, spawnSync } from "node:child_process";
import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, it, onTestFinished } from "vitest";
import { Channel } from "../../activities/devbox/channel.ts";
import { createLocalKind } from "../../activities/devbox/local.ts";
import { foldersUnder } from "../../activities/devbox/open-box.ts";
import { InputError } from "../../domain/errors.ts";
import { builtFile } from "../../infra/paths.ts";
import { eventually } from "../support/patience.ts";
import { isRunning, newKey, request, scratchKind, sh, spec, started, uniqueSeconds } from "./support.ts";

const { home, kind, cleanUp } = scratchKind("local");
afterAll(cleanUp);

it("finds agent CLIs on the worker's PATH, and names one that is missing", async () => {
  const bin = join(home, "bin");
  mkdirSync(bin);
  writeFileSync(join(bin, "claude"), "#!/bin/sh\n", { mode: 0o755 });
  const own = createLocalKind({ home, env: { PATH: bin } });
  const refusal = await own.prepare(spec(), ["claude", "codex"]).catch((error) => error);
  expect(refusal).toBeInstanceOf(InputError);
  expect(refusal.message).toMatch(/`codex` is not on the worker's PATH/);
  expect((await own.create(request({ engines: ["claude"] }))).agentArgv("claude")).toEqual([join(bin, "claude")]);
});

it("points version managers at the owner's toolchains", async () => {
  mkdirSync(join(home, "owner/.rustup"), { recursive: true });
  const env = { PATH: process.env.PATH, HOME: join(home, "owner"), JAVA_HOME: "/jdk" };
  const box = await createLocalKind({ home, env }).create(request());
  expect((await sh(box, "echo $RUSTUP_HOME $JAVA_HOME $PYENV_ROOT")).stdout).toBe(`${home}/owner/.rustup /jdk`);
});

it("hides a repository above the box from git", async () => {
  execFileSync("git", ["init", "-q", home]);
  const box = await kind.create(request());
  for (const folder of [".", "..", "~", "$TMPDIR"]) {
    expect((await sh(box, `cd ${folder} && git rev-parse --git-dir`)).stderr).toContain("not a git repository");
  }
});

it("kills nothing of another box's, and leaves no files", async () => {
  const [mine, other] = [await kind.create(request()), await kind.create(request())];
  const [ours, theirs] = [uniqueSeconds(), uniqueSeconds()];
  await sh(other, `sleep ${theirs} &`);
  await sh(mine, "true", { sweep: true });
  await sh(mine, `sleep ${ours} &`);
  await kind.destroy(mine);
  expect([await isRunning(other, ours), await isRunning(other, theirs)]).toEqual([false, true]);
  expect(readdirSync(join(home, "boxes")).join()).not.toContain(mine.id);
});

it("kills a box's commands when the channel drops, as it does when a worker dies", async () => {
  const config = { ...foldersUnder(join(home, "orphan")), tag: newKey(), ownsContainer: false };
  const helper = spawn(process.execPath, [builtFile("helper.cjs"), JSON.stringify(config)]);
  const channel = await Channel.open(helper);
  onTestFinished(() => channel.close());
  const seconds = uniqueSeconds();
  await started(channel, `sleep ${seconds} & echo ready; wait`);
  helper.stdin.destroy();
  await eventually(() => expect(helper.exitCode).toBe(0));
  expect(await isRunning(await kind.create(request()), seconds)).toBe(false);
});

it("keeps the first of two snapshots under one key", async () => {
  const key = newKey();
  for (const word of ["first", "second"]) {
    const box = await kind.create(request());
    await sh(box, `echo ${word} $PWD >"$(printf 'caf\\351')"`);
    await kind.snapshot(box, key, []);
  }
  const copy = await kind.create(request({ snapshot: key }));
  expect((await sh(copy, "cat caf*")).stdout).toBe(`first ${copy.checkout}`);
});

const hasVenv = spawnSync("python3", ["-c", "import venv"]).status === 0;

it.skipIf(!hasVenv)("gives each copy a venv of its own", async () => {
  const key = newKey();
  const install = await kind.create(request({ purpose: "install" }));
  const script = `python3 -m venv --without-pip .venv && . .venv/bin/activate && mkdir src && touch src/mine.py &&
    echo $PWD/src >$(python -c 'import site; print(site.getsitepackages()[0])')/mine.pth &&
    printf '#!%s\\nimport mine, sys; print(sys.prefix, mine.__file__)' $PWD/.venv/bin/python >.venv/bin/tool &&
    chmod +x .venv/bin/tool`;
  expect(await sh(install, script)).toMatchObject({ code: 0 });
  await kind.snapshot(install, key, []);
  const copy = await kind.create(request({ snapshot: key }));
  expect((await sh(copy, ". .venv/bin/activate && tool")).stdout).toBe(
    `${copy.checkout}/.venv ${copy.checkout}/src/mine.py`,
  );
});
