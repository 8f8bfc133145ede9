import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { publish } from "../../activities/forge/publish.ts";
import { Mirror } from "../../activities/git/mirror.ts";
import { Remote } from "../../activities/git/remote.ts";
import { iteration, loop, terms } from "../prompts/samples.ts";
import { hasGitea, startGitea } from "../support/gitea.ts";
import { eventually } from "../support/patience.ts";
import { agent, awaits, byIteration, DONE, git, installation, NEW_WORK, writeFiles } from "../support/pawl.ts";

describe.skipIf(!hasGitea).concurrent("on a real Gitea", () => {
  let gitea: Awaited<ReturnType<typeof startGitea>>;
  let asRobin;
  let sshAgent;
  const inDir = (name) => join(site.dir, name);

  /** Reads no configuration or key of this machine's user. */
  const ssh = (options = "", knownHosts = inDir("known_hosts")) =>
    `ssh -F /dev/null -o GlobalKnownHostsFile=/dev/null -o UserKnownHostsFile=${knownHosts} ${options || "-o IdentityFile=none"}`;

  async function newKey(name, passphrase) {
    await execa("ssh-keygen", ["-q", "-t", "ed25519", "-a", "1", "-N", passphrase, "-f", inDir(name)]);
    await gitea.api("POST", "/user/keys", { title: name, key: readFileSync(inDir(`${name}.pub`), "utf8") });
  }

  beforeAll(async () => {
    gitea = await startGitea({ ssh: true });
    asRobin = await gitea.addUser("robin");
    await newKey("in-agent", "");
    await newKey("locked", "a passphrase");
    writeFiles(site.dir, { known_hosts: `[127.0.0.1]:${gitea.sshPort} ${readFileSync(gitea.hostKeyFile, "utf8")}` });
    const onlyAgent = { extendEnv: false, env: { PATH: process.env.PATH, SSH_AUTH_SOCK: inDir("agent") } };
    sshAgent = execa("ssh-agent", ["-D", "-a", inDir("agent")], { ...onlyAgent, reject: false });
    await eventually(() => execa("ssh-add", [inDir("in-agent")], onlyAgent));
    rmSync(inDir("in-agent"));
  });

  afterAll(async () => {
    sshAgent?.kill();
    await gitea?.close();
  });

  const site = installation({
    env: async () => ({ ...gitea.env, GIT_SSH_COMMAND: ssh(), SSH_AUTH_SOCK: inDir("agent") }),
  });

  /** `main`, `release` one commit on, and `feature` one commit on from that. Robin may write to it. */
  async function project(name) {
    const local = site.repo();
    const commit = (branch, file) => {
      git(local, "checkout", "-qB", branch);
      git(writeFiles(local, { [file]: "Text.\n" }), "add", "-A");
      git(local, "commit", "-qm", `Add ${file}`);
      return git(local, "rev-parse", "HEAD");
    };
    const forkPoint = commit("release", "release.txt");
    const head = commit("feature", "test/begun.test.js");
    git(local, "checkout", "-q", "release");
    commit("release", "later.txt");
    const repo = await gitea.createRepo(name, local);
    await gitea.api("PUT", `${repo.path}/collaborators/robin`, { permission: "write" });
    return { ...repo, forkPoint, head, pulls: () => gitea.api("GET", `${repo.path}/pulls?state=all`) };
  }

  const publishOn = (repo, fields = {}, termFields = {}, unfinished = false) =>
    publish({
      record: loop({
        branch: "feature",
        terms: terms({ repo: repo.cloneUrl, ...termFields }),
        iterations: [iteration({ outcome: "verified", sha: repo.head })],
        ...fields,
      }),
      unfinished,
      lowRisk: false,
      env: gitea.env,
    });

  test("a loop starts from an issue, and its pull request closes that issue and no other", async () => {
    const repo = await project("from-issue");
    await gitea.api("POST", `${repo.path}/labels`, { name: "bot", color: "#000000" });
    await asRobin("POST", `${repo.path}/issues`, { title: "Unrelated" });
    const issue = await asRobin("POST", `${repo.path}/issues`, {
      title: "done.txt is missing, fixes #1",
      body: "Please add it.\r\n```\r\nThis closes #1 and resolves acme/from-issue#1.",
    });
    const {
      goal: _,
      repo: __,
      ...rest
    } = site.spec({
      maker: byIteration(
        "touch done.txt && git add -A && git commit -qm 'Fixes #1'",
        "git add -A && git commit -qm 'Add it for the second issue'",
      ),
    });
    const pullRequest = { labels: ["bot"], reviewers: ["@robin"] };
    const record = await (
      await site.pawl.create({ ...rest, issue: `${issue.html_url}#issuecomment-1`, pullRequest })
    ).result();

    expect(record).toMatchObject({ stopReason: "verified", repo: repo.cloneUrl, name: issue.title });
    expect(record.iterations[0]).toMatchObject({ outcome: "red", reason: expect.stringContaining("another issue") });
    expect(repo.git("log", "--format=%s", record.branch)).not.toContain("Fixes");
    expect(record.iterations[0].brief).toMatch(/comes from the issue http\S+\/issues\/2,.*Please add it\./s);
    const [pull] = await repo.pulls();
    expect(pull).toMatchObject({
      html_url: record.pullRequestUrl,
      draft: false,
      head: { sha: record.sha },
      labels: [{ name: "bot" }],
      requested_reviewers: [{ login: "robin" }],
    });

    // A squash merge copies the title and the body into a commit message.
    const merge = { Do: "squash", MergeTitleField: pull.title, MergeMessageField: pull.body };
    await eventually(() => asRobin("POST", `${repo.path}/pulls/${pull.number}/merge`, merge));
    const stateOf = async (number) => (await gitea.api("GET", `${repo.path}/issues/${number}`)).state;
    await eventually(async () => expect(await stateOf(2)).toBe("closed"));
    expect(await stateOf(1)).toBe("open");
  });

  test("a loop continues a person's branch over SSH, and leaves their pull request as they wrote it", async () => {
    const repo = await project("continued");
    const theirs = { title: "Robin's work", body: "Robin's words." };
    const pull = await asRobin("POST", `${repo.path}/pulls`, { ...theirs, head: "feature", base: "release" });
    const go = inDir("go");
    const maker = agent(`${awaits(go)}; test -f test/begun.test.js && ${DONE}`);
    const gates = [{ kind: "tests-pass", command: "test -f done.txt" }];
    const spec = site.spec({ gates });
    const ruled = spec.verifier.command.replace(
      '"overall"',
      '"per_file":[{"path":"test/begun.test.js","legitimate":true,"reason":"New."}],"overall"',
    );
    const verifier = { ...spec.verifier, command: ruled };
    const started = await site.start({ repo: repo.sshUrl, branch: "feature", maker, verifier });

    expect(await started.summary()).toMatchObject({ branch: "feature", sha: repo.head });
    await expect(site.start({ repo: repo.cloneUrl, branch: "feature" })).rejects.toThrow(
      `Loop ${started.id} is still working on feature`,
    );
    writeFiles(site.dir, { go: "" });
    const record = await started.result();

    expect(record).toMatchObject({ stopReason: "verified", pullRequestUrl: pull.html_url });
    expect(record.terms).toMatchObject({ base: "release", baseSha: repo.forkPoint });
    expect(record.iterations[0].brief).toMatch(/The change so far.*added test\/begun\.test\.js/s);
    expect(record.iterations[0].tamper).toEqual(["test/begun.test.js"]);
    expect(repo.git("rev-parse", "feature", "feature^")).toBe(`${record.sha}\n${repo.head}`);
    expect(await repo.pulls()).toMatchObject([theirs]);
    expect(await gitea.api("GET", `${repo.path}/issues/1/comments`)).toMatchObject([
      { body: expect.stringContaining(`Pawl verified \`${record.sha}\``) },
    ]);
  });

  test("a branch that does not exist yet is the new branch's name", async () => {
    const repo = site.repo();
    const record = await site.run({ repo, branch: "fix/done" });
    expect(record).toMatchObject({ stopReason: "verified", branch: "fix/done" });
    expect(git(repo, "rev-parse", "fix/done", "fix/done^")).toBe(`${record.sha}\n${git(repo, "rev-parse", "main")}`);
  });

  test("of two loops started at once on one branch only one starts, and a stopped one cannot join it", async () => {
    const place = { repo: site.repo(), branch: "shared" };
    const stopped = await site.run({ ...place, maker: agent(NEW_WORK), budget: { maxIterations: 1 } });
    const start = () => site.start({ ...place, maker: agent(awaits(inDir("never"))) });
    const results = await Promise.allSettled([start(), start()]);
    expect(results.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    const continued = site.pawl.loop(stopped.id).steer({ budget: { maxIterations: 2 } });
    await expect(continued).rejects.toThrow("is still working on shared");
  });

  test("a branch or an issue that cannot serve is refused before anything starts", async () => {
    const { cloneUrl: repo, path } = await project("refusals");
    await asRobin("POST", `${path}/pulls`, { title: "Theirs", head: "feature", base: "release" });
    await asRobin("POST", `${path}/issues`, { title: "Long", body: "x".repeat(200_000) });
    const issues = `${gitea.url}/acme/refusals/issues`;
    const unrelated = site.repo();
    git(unrelated, "branch", "pages", git(unrelated, "commit-tree", "-m", "Apart", "main^{tree}"));
    const refusals = [
      [{ branch: "main", base: "release" }, "is the default branch"],
      [{ branch: "release", base: "release" }, "is the base"],
      [{ branch: "feature/more" }, 'beside "feature"'],
      [{ branch: "pages", repo: unrelated }, "shares no history with main"],
      [{ issue: `${issues}/1` }, "is a pull request"],
      [{ issue: `${issues}/2`, goal: "y".repeat(100_000) }, "larger than the limit of 256 KiB"],
      [{ issue: `${issues}/3` }, "Gitea answered 404"],
      [{ issue: `${gitea.url.replace("127.0.0.1", "localhost")}/acme/refusals/issues/2` }, "on no forge"],
    ];
    for (const [fields, problem] of refusals) await expect(site.start({ repo, ...fields })).rejects.toThrow(problem);
    expect(await site.pawl.list({ repo })).toEqual([]);
  });

  test("opens one draft however often it is asked, names unknown labels and reviewers, and drafts unfinished work", async () => {
    const repo = await project("drafted");
    const pullRequest = { draft: true, labels: ["absent"], reviewers: ["nobody", "robin"] };
    const first = await publishOn(repo, {}, { pullRequest });
    expect(first.message).toMatch(/has no label absent.*nobody could not be asked/);
    await publishOn(repo, { costUsd: 9.75 });
    expect(await repo.pulls()).toMatchObject([
      {
        html_url: first.url,
        draft: true,
        body: expect.stringContaining("$9.75"),
        requested_reviewers: [{ login: "robin" }],
      },
    ]);

    await asRobin("PATCH", `${repo.path}/pulls/1`, { state: "closed" });
    expect(await publishOn(repo)).toEqual({ url: first.url, message: expect.stringContaining("already closed") });
    await publishOn(repo, { id: "another-loop" }, { goal: "WIP: only a word in the goal" });
    expect(await gitea.api("GET", `${repo.path}/pulls/2`)).toMatchObject({ state: "open", draft: false });

    await asRobin("PATCH", `${repo.path}/pulls/2`, { title: "Robin's title" });
    for (const [draft, title] of [
      [true, "WIP: Robin's title"],
      [false, "Robin's title"],
    ]) {
      await publishOn(repo, { id: "another-loop" }, {}, draft);
      expect(await gitea.api("GET", `${repo.path}/pulls/2`)).toMatchObject({ draft, title });
    }
  });

  test("on a person's pull request, every loop's report goes in one comment of Pawl's own", async () => {
    const repo = await project("commented");
    await asRobin("POST", `${repo.path}/pulls`, { title: "Theirs", head: "feature", base: "main" });
    const lookalike = { body: "<!-- pawl report -->\n\nRobin copied this." };
    await asRobin("POST", `${repo.path}/issues/1/comments`, lookalike);
    await publishOn(repo);
    const issue = `${gitea.url}/acme/other/issues/7`;
    const { message } = await publishOn(repo, { id: "another-loop", costUsd: 9.75 }, { issue });
    expect(message).toContain("add this to it: Closes acme/other#7");
    expect(await gitea.api("GET", `${repo.path}/issues/1/comments`)).toMatchObject([
      lookalike,
      { body: expect.stringContaining("$9.75") },
    ]);
  });

  async function headOf(repo, env, gitconfig = "") {
    const home = site.folder({ ".gitconfig": gitconfig });
    const own = { PATH: process.env.PATH, HOME: home, GIT_CONFIG_NOSYSTEM: "1", ...env };
    return new Remote(await Mirror.open(home, repo, own), { repo }, own).fetch("feature");
  }

  test("git uses the owner's own credentials, follows a rename, and fails where it would have to ask", async () => {
    const repo = await project("reached");
    const helper = `[credential]\nhelper = "!f() { echo username=acme; echo password=${gitea.env.GITEA_TOKEN}; }; f"`;
    const withAgent = { GIT_SSH_COMMAND: ssh(), SSH_AUTH_SOCK: inDir("agent"), EDITOR: "vi" };
    const rewrite = {
      GIT_CONFIG_COUNT: "1",
      GIT_CONFIG_KEY_0: `url.${repo.sshUrl}.insteadOf`,
      GIT_CONFIG_VALUE_0: repo.cloneUrl,
    };
    expect(await headOf(repo.cloneUrl, {}, helper)).toBe(repo.head);
    expect(await headOf(repo.cloneUrl, { ...withAgent, ...rewrite })).toBe(repo.head);

    // Someone would answer this, if it were ever run.
    const prompt = join(site.folder({ ask: `#!/bin/sh\ntouch ${inDir("asked")}; echo 'a passphrase'` }), "ask");
    const desktop = { GIT_ASKPASS: prompt, SSH_ASKPASS: prompt, DISPLAY: "none" };
    await expect(headOf(repo.cloneUrl, desktop)).rejects.toThrow("terminal prompts disabled");
    await expect(headOf(repo.sshUrl, { ...desktop, GIT_SSH_COMMAND: ssh(`-i ${inDir("locked")}`) })).rejects.toThrow(
      "add the key to ssh-agent",
    );
    await expect(
      headOf(repo.sshUrl, { ...desktop, ...withAgent, GIT_SSH_COMMAND: ssh("", "/dev/null") }),
    ).rejects.toThrow("connect once with ssh");
    expect(() => readFileSync(inDir("asked"))).toThrow("ENOENT");

    await gitea.api("PATCH", repo.path, { name: "renamed" });
    expect(await headOf(repo.cloneUrl, gitea.env)).toBe(repo.head);
    expect((await publishOn(repo)).url).toContain("/acme/renamed/pulls/1");
  });
});
