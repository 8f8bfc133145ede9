import { once } from "node:events";
import { existsSync, renameSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { eventually } from "../support/patience.ts";
import {
  agent,
  awaits,
  byIteration,
  COMMIT,
  DONE,
  GATES,
  git,
  hears,
  outcomes,
  reaches,
  says,
  spends,
  verdict,
  writeFiles,
} from "../support/pawl.ts";
import { installationWithGitHub } from "../support/with-github.ts";

const APPROVES = says("report_verdict", verdict(GATES));

const { site, github } = await installationWithGitHub();

/** Pushes a commit to the branch, as a colleague would. */
function pushTo(remote, branch, files, { onTopOf = branch } = {}) {
  const clone = site.folder();
  git(clone, "clone", "-q", "-b", onTopOf, remote, ".");
  git(writeFiles(clone, files), "add", "-A");
  git(clone, "commit", "-qm", "A colleague's commit");
  git(clone, "push", "-q", "origin", `${onTopOf === branch ? "" : "+"}HEAD:${branch}`);
  return git(clone, "rev-parse", "HEAD");
}

async function pushed(loop, remote) {
  return eventually(async () => {
    const { branch, sha } = await loop.summary();
    expect(git(remote, "rev-parse", branch)).toBe(sha);
    return branch;
  });
}

const filesOn = (remote, branch) => git(remote, "ls-tree", "-rz", "--name-only", branch).split("\0").filter(Boolean);

describe.concurrent("when someone else pushes to the branch", () => {
  it("a verified commit is graded again with theirs, for no maker's turn, even in the last iteration", async () => {
    const { cloneUrl, dir } = await github.createRepo("acme", "regraded", site.repo());
    const go = join(site.folder(), "go");
    const loop = await site.start({
      repo: cloneUrl,
      maker: agent(`${spends(1)}; ${DONE}`),
      verifier: agent(`${awaits(go)}\n${APPROVES}`),
      budget: { maxIterations: 1 },
    });
    await hears(loop, "ready");
    const theirs = pushTo(dir, await pushed(loop, dir), { "theirs.txt": "" });
    writeFileSync(go, "");
    const record = await loop.result();
    expect(record).toMatchObject({ stopReason: "verified", sha: theirs, costUsd: 1 });
    expect(record.iterations[1]).toMatchObject({ outcome: "verified", sha: theirs, gates: [{ passed: true }, {}] });
    expect(github.pulls.filter(({ head }) => head === record.branch)).toMatchObject([{ sha: theirs }]);
  });

  it.for([
    ["are merged with the maker's", { "theirs.txt": "" }],
    ["wait for a person if they conflict", { "done.txt": "theirs" }],
  ])("their commits %s", async ([_, files]) => {
    const repo = site.repo();
    const go = join(site.folder(), "go");
    const loop = await site.start({
      repo,
      maker: byIteration(`touch a; ${COMMIT}`, `${awaits(go)}; echo ours > done.txt; ${COMMIT}`),
    });
    await hears(loop, "ready");
    const theirs = pushTo(repo, await pushed(loop, repo), files);
    writeFileSync(go, "");
    if (files["done.txt"]) {
      const { branch } = await reaches(loop, "waiting");
      expect([(await loop.waitingFor()).kind, git(repo, "rev-parse", branch)]).toEqual(["branch-moved", theirs]);
      await loop.decide({ decision: "approve" });
    }
    const { stopReason, sha, branch, iterations } = await loop.result();
    expect([stopReason, iterations.at(-1).sha, git(repo, "rev-parse", branch)]).toEqual(["verified", sha, sha]);
    expect(git(repo, "rev-list", branch)).toContain(theirs);
    expect(filesOn(repo, branch)).toContain("done.txt");
  });

  it("a named branch never gets back a commit that they dropped, however often it is rewritten", async () => {
    const repo = site.repo();
    git(repo, "branch", "topic");
    const goes = [1, 2].map(() => join(site.folder(), "go"));
    const maker = byIteration(`touch a; ${COMMIT}`, ...goes.map((go) => `${awaits(go)}; ${DONE}`));
    const loop = await site.start({ repo, branch: "topic", maker });
    await hears(loop, "ready");
    await pushed(loop, repo);
    for (const [at, go] of goes.entries()) {
      await eventually(async () =>
        expect(await loop.summary()).toMatchObject({ status: "running", iteration: at + 2 }),
      );
      const theirs = pushTo(repo, "topic", { [`theirs-${at}.txt`]: "" }, { onTopOf: "main" });
      writeFileSync(go, "");
      expect((await reaches(loop, "waiting")).reason).toContain(
        `${theirs.slice(0, 12)} to topic, and it drops commits`,
      );
      await loop.decide({ decision: "approve" });
    }
    expect((await loop.result()).stopReason).toBe("verified");
    expect(filesOn(repo, "topic")).toEqual(["README.md", "done.txt", "theirs-1.txt"]);
  });
});

describe.concurrent("the branch", () => {
  it("keeps what was pushed when the base moves on, and the maker amends on another branch", async () => {
    const repo = site.repo();
    const go = join(site.folder(), "go");
    const amend = "git checkout -qb other; touch done.txt; git add -A; git commit -q --amend -m again";
    const loop = await site.start({ repo, maker: byIteration(`touch a; ${COMMIT}`, `${awaits(go)}; ${amend}`) });
    await hears(loop, "ready");
    git(repo, "commit", "-q", "--allow-empty", "-m", "Meanwhile");
    writeFileSync(go, "");
    const record = await loop.result();
    expect(outcomes(record)).toEqual(["red", "verified"]);
    expect(git(repo, "rev-list", record.branch)).toContain(record.iterations[0].sha);
    expect(record.iterations[1].fileCount).toBe(2);
  });

  it("carries binaries, links, modes, CRLF and odd names, and flags submodules and LFS pointers", async () => {
    const repo = site.repo();
    const odd = `-é "q"\n$x`;
    const make = [
      String.raw`printf '\0\377' > bin; printf 'a\r\n' > crlf; ln -s crlf link; chmod +x README.md; touch './${odd}'`,
      String.raw`printf 'version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n' > big.psd`,
      "git init -q inner; git -C inner commit -q --allow-empty -m inner",
    ];
    const check = String.raw`printf '\0\377' | cmp - bin && printf 'a\r\n' | cmp - link && test -L link -a -x README.md -a -f './${odd}'`;
    const { stopReason, branch, iterations } = await site.run({
      repo,
      maker: agent([...make, COMMIT].join("\n")),
      gates: [{ kind: "tests-pass", command: check }],
    });
    expect(stopReason).toBe("verified");
    expect(filesOn(repo, branch)).toContain(odd);
    expect(iterations[0].flags).toEqual(
      expect.arrayContaining([
        { kind: "lfs-pointer", path: "big.psd", detail: expect.stringContaining("not in the diff, graded or pushed") },
        { kind: "nested-repository", path: "inner", detail: expect.stringContaining("submodule") },
      ]),
    );
  });
});

describe.concurrent("publishing", () => {
  it("waits for a remote that is down", async () => {
    const repo = site.repo();
    const go = join(site.folder(), "go");
    const loop = await site.start({ repo, maker: agent(`${awaits(go)}; ${DONE}`) });
    await hears(loop, "ready");
    renameSync(repo, `${repo}-away`);
    writeFileSync(go, "");
    for await (const event of loop.events()) if (event.phase === "publish") break;
    renameSync(`${repo}-away`, repo);
    const { stopReason, branch, sha } = await loop.result();
    expect([stopReason, git(repo, "rev-parse", branch)]).toEqual(["verified", sha]);
  });

  it("is retried alone after a refused push, and not while the branch holds ungraded commits", async () => {
    const { cloneUrl, dir } = await github.createRepo("acme", "retried", site.repo());
    writeFiles(dir, { "hooks/pre-receive": "#!/bin/sh\ntest -e open" });
    const loop = await site.start({ repo: cloneUrl, maker: agent(`${spends(1)}; ${DONE}`) });
    const { id, branch, sha, ...failed } = await loop.result();
    expect(failed).toMatchObject({ stopReason: "verified", pullRequestUrl: null });
    expect(failed.reason).toContain(`pawl publish ${id}`);
    await expect(loop.publish()).rejects.toThrow(/pre-receive hook declined/);

    writeFiles(dir, { open: "" });
    git(dir, "branch", branch, "main");
    const theirs = pushTo(dir, branch, { "theirs.txt": "" });
    await expect(loop.publish()).rejects.toThrow(/Someone else has pushed/);
    expect(git(dir, "rev-parse", branch)).toBe(theirs);

    git(dir, "branch", "-D", branch);
    const published = JSON.parse((await site.cli(["publish", id, "--json"])).stdout);
    const pulls = github.pulls.filter(({ head }) => head === branch);
    expect(pulls).toMatchObject([{ sha, url: published.pullRequestUrl }]);
    expect(published).toMatchObject({ stopReason: "verified", iteration: 1, costUsd: 1 });
  });

  it("is given up on a cancel when the remote hangs, with the commits safe and git ended", async ({
    onTestFinished,
  }) => {
    const sockets = new Set();
    const silent = createServer((socket) => sockets.add(socket.resume().on("close", () => sockets.delete(socket))));
    await once(silent.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void silent.close());
    const repo = site.repo();
    const go = join(site.folder(), "go");
    const loop = await site.start({ repo, maker: agent(`${awaits(go)}; ${DONE}`) });
    await hears(loop, "ready");
    writeFiles(site.env.HOME, {
      ".gitconfig": `[url "git://127.0.0.1:${silent.address().port}/x"]\npushInsteadOf = ${repo}\n`,
    });
    writeFileSync(go, "");
    for await (const event of loop.events()) if (event.phase === "publish") break;
    expect(sockets.size).toBe(1);

    const { stopReason, reason } = await loop.cancel();
    expect([stopReason, existsSync(/git -C (\S+) push/.exec(reason)[1])]).toEqual(["user_cancelled", true]);
    await eventually(() => expect(sockets.size).toBe(0));
  });
});
