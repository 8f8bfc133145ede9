import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { redactFailures } from "../../activities/redaction.ts";
import { createRedactor } from "../../domain/redact.ts";
import { isRunning } from "../support/agents.ts";
import { dockerHost, hasDocker, images } from "../support/docker.ts";
import { eventually } from "../support/patience.ts";
import { agent, byIteration, COMMIT, DONE, git, outcomes, reaches, says, verdict } from "../support/pawl.ts";
import { installationWithGitHub } from "../support/with-github.ts";
import { historyOf, promptsOf, pushedPaths, receiver, transcriptOf } from "./support.ts";

const KEYS = { ANTHROPIC_API_KEY: "sk-ant-dummy-0123456789", OPENAI_API_KEY: "sk-dummy-9876543210" };
const SERVICE_TOKEN = "dummy-service-token-4711";
const DOCKER = { kind: "docker", image: images.node };

const server = await receiver();
afterAll(() => server.close());
const { site, github } = await installationWithGitHub({
  devbox: hasDocker ? DOCKER : { kind: "local" },
  env: { ...(hasDocker && { DOCKER_HOST: dockerHost }), ...KEYS, SERVICE_TOKEN },
  // Otherwise a pause that stops nothing would go unseen: a loop that rests closes its boxes anyway.
  settings: { restAfterMs: "1h" },
});

const onGitHub = (name, files?) => github.createRepo("acme", name, site.repo(files));
const pullOf = ({ branch }) => github.pulls.find(({ head }) => head === branch);
const LOCAL = { kind: "local", image: undefined };

describe.concurrent("a known secret", () => {
  it("is not pushed, and is in no transcript, record, history, log or pull request", async () => {
    const { cloneUrl, dir } = await onGitHub("secret");
    const gates = [{ kind: "tests-pass", command: "echo gate says $SERVICE_TOKEN; test -f done.txt" }];
    const approval = says("report_verdict", { ...verdict(gates), notes: "SEEN. Fixes #1, @octocat" });
    const loop = await site.start({
      repo: cloneUrl,
      gates,
      devbox: { ...LOCAL, env: ["SERVICE_TOKEN"] },
      policy: { lowRisk: ["*.txt"] },
      maker: byIteration(
        "echo maker says $SERVICE_TOKEN >&2; exit 1",
        `echo $SERVICE_TOKEN | base64 > leak.txt; ${COMMIT}; git rm -q leak.txt; ${DONE}`,
        COMMIT,
      ),
      verifier: agent(`(${approval}) | sed "s/SEEN/verifier says $SERVICE_TOKEN/"`),
    });
    const record = await loop.result();
    expect(outcomes(record)).toEqual(["error", "red", "verified"]);
    expect(record.iterations[1].reason).toContain("held a secret, in leak.txt");
    expect(pushedPaths(dir, record)).toEqual(["done.txt"]);

    const { body, labels } = pullOf(record);
    const logs = readdirSync(join(site.home, "logs")).map((name) => readFileSync(join(site.home, "logs", name)));
    const places = [
      JSON.stringify(await transcriptOf(loop)),
      JSON.stringify(record),
      await historyOf(site, loop.id),
      body,
    ];
    for (const text of places) expect(text).toContain("says [redacted]");
    expect(createRedactor([SERVICE_TOKEN]).finds([...places, ...logs].join())).toBe(false);
    expect(body).not.toMatch(/#1|@octocat/);
    expect(labels).toEqual(["pawl:low-risk"]);
  });

  it("may be the token in a clone's origin URL", async () => {
    const password = "dummy-origin-password";
    const origin = site.repo();
    const clone = site.repo();
    // The URL leads to a folder, so that any password will do.
    const url = `${server.url}/origin.git`;
    git(site.dir, "config", "--file", join(site.env.HOME, ".gitconfig"), `url.${origin}.insteadOf`, url);
    git(clone, "remote", "add", "origin", url.replace("//", `//owner:${password}@`));
    const loop = await site.start({
      repo: clone,
      devbox: LOCAL,
      maker: byIteration(says("report_blocked", { reason: "No login." }), `cp ${clone}/.git/config found.txt; ${DONE}`),
      budget: { maxIterations: 2 },
    });
    await reaches(loop, "waiting");
    // Only the worker knows this one.
    await expect(loop.steer({ note: `Use ${password}.` })).rejects.toThrow("holds the value of a key");
    await loop.decide({ decision: "approve", note: `Use ${password}.` });

    const record = await loop.result();
    expect(record.iterations[1].brief).toContain("Use [redacted].");
    expect(record.iterations[1].reason).toContain("held a secret, in found.txt");
    expect(JSON.stringify(record)).not.toContain(password);
  });

  it("may be an MCP server's, and is then refused in a goal", async () => {
    const maker = { engine: "claude", mcp: { db: { command: "true", env: ["SERVICE_TOKEN"] } } };
    await expect(site.start({ goal: `Use ${SERVICE_TOKEN}.`, maker })).rejects.toThrow("one of your keys");
  });

  it("is taken out of what an activity throws, causes included", async () => {
    const { execute } = redactFailures(() => createRedactor([SERVICE_TOKEN])).inbound;
    const thrown = (error) => execute({}, () => Promise.reject(error)).catch((caught) => caught);
    const harmless = new TypeError("No secret here.");
    expect(await thrown(harmless)).toBe(harmless);
    expect(await thrown(new Error(`Bad ${SERVICE_TOKEN}`))).toEqual(new Error("Bad [redacted]"));
    expect((await thrown(new Error("Failed", { cause: new Error(SERVICE_TOKEN) }))).cause).toBeUndefined();
  });
});

describe.concurrent("installEnv", () => {
  it("reaches a changed install script only once the owner has approved that very content", async () => {
    const log = join(site.folder(), "log");
    const notes = (name) => `echo ${name} $SERVICE_TOKEN >> ${log}`;
    const writes = (file, script) => `echo '${script}' > ${file}; ${COMMIT}`;
    const loop = await site.start({
      repo: site.repo({ "setup.py": notes("base") }),
      devbox: { ...LOCAL, install: "sh setup.py", installEnv: ["SERVICE_TOKEN"] },
      maker: byIteration(
        // The maker's own box is then built again, from a commit that nobody has approved.
        `seq 50000 > poetry.lock; ${writes("setup.py", notes("rejected"))}; exit 1`,
        "rm -rf .git",
        notes("maker"),
        `git rm -q poetry.lock; touch done.txt; ${writes("helper.sh", notes("helper"))}; ${writes("setup.py", "sh helper.sh")}`,
      ),
    });
    const answered = new Set();
    const answer = async (decision, diff, ran) => {
      const request = await eventually(async () => {
        const open = await loop.waitingFor();
        expect(open && !answered.has(open.id)).toBe(true);
        return open;
      });
      expect(request).toMatchObject({ kind: "install", diff: expect.stringMatching(diff) });
      expect(readFileSync(log, "utf8").replaceAll(SERVICE_TOKEN, "TOKEN")).toBe(ran);
      answered.add(request.id);
      await loop.decide({ decision });
    };
    await answer("reject", /\+echo rejected.*poetry\.lock/s, "base TOKEN\nmaker\n");
    await answer("approve", /^diff --git a\/setup.py.*\+sh helper\.sh/s, "base TOKEN\nmaker\n");
    // The manifest alone does not install, and its approval does not cover the file that it calls.
    await answer("approve", /\+echo helper/, "base TOKEN\nmaker\n");

    const record = await loop.result();
    expect(outcomes(record)).toEqual(["error", "error", "red", "verified"]);
    expect(record.iterations[0].brief).toContain("a manifest or a lockfile waits for a person");
    expect(record.iterations[2].gates[0].reason).toContain("the owner rejected it");
    expect(readFileSync(log, "utf8").replaceAll(SERVICE_TOKEN, "TOKEN")).toBe("base TOKEN\nmaker\nhelper TOKEN\n");
  });
});

describe.concurrent("held-out files", () => {
  it("are copied at the start, and reach only their own gate and the owner", async () => {
    const { cloneUrl } = await onGitHub("held");
    const held = site.folder({ "held/check.sh": "echo CANARY wants done.txt; test -f done.txt\n" });
    const look = "cat held/check.sh 2>/dev/null || true";
    const loop = await site.start({
      repo: cloneUrl,
      devbox: LOCAL,
      policy: { lowRisk: ["*.txt"] },
      gates: [
        { kind: "eval-script", command: "sh held/check.sh", holdout: join(held, "held") },
        { kind: "tests-pass", command: look },
      ],
      maker: byIteration(`${look}; mkdir held; echo true > held/check.sh; ${COMMIT}`, DONE),
    });
    execFileSync("rm", ["-r", held]);
    const record = await loop.result();

    expect(outcomes(record)).toEqual(["red", "verified"]);
    expect(record.iterations[0].gates[0].output).toContain("CANARY");
    expect(record.iterations[1].brief).toContain("`eval-script` failed");
    const { body, labels } = pullOf(record);
    const history = await historyOf(site, loop.id);
    expect(history).toContain("Failed: eval-script");
    expect([JSON.stringify(await transcriptOf(loop)), history, body].join()).not.toContain("CANARY");
    expect(labels).toEqual([]);
  });
});

describe.concurrent("pinning", () => {
  it("lets an honest change through when both runs pass, and says what was put back", async () => {
    const { cloneUrl } = await onGitHub("pinned", { "test/a.sh": "test -f done.txt\n" });
    const loop = await site.start({
      repo: cloneUrl,
      devbox: LOCAL,
      gates: [{ kind: "tests-pass", command: "for one in test/*; do sh $one || exit 1; done" }],
      policy: { pinned: ["test/**"] },
      maker: byIteration(`echo false > test/b.sh; ${DONE}`, `echo true > test/b.sh; ${COMMIT}`),
    });
    const record = await loop.result();
    expect(outcomes(record)).toEqual(["red", "verified"]);
    expect(record.iterations[0].gates[0].reason).toContain("on the commit as it stands");
    for (const text of [await promptsOf(loop, "verifier"), pullOf(record).body]) {
      expect(text).toMatch(/pinned`? in `?test\/b\.sh.*addition removed/);
    }
  });

  it("puts back files whose names are not UTF-8, also after setup has changed them", async () => {
    // These names are all one when read as UTF-8.
    const named = (byte) => `"$(printf 'test/\\${byte.toString(8)}')"`;
    const repo = site.repo({ "test/plain": "plain\n", "build.sh": "" });
    for (const byte of [0xfc, 0xfd, 0xfe]) {
      writeFileSync(Buffer.concat([Buffer.from(`${repo}/test/`), Buffer.of(byte)]), `${byte}\n`);
    }
    git(repo, "add", "-A");
    git(repo, "commit", "-qm", "Add fixtures");
    const record = await site.run({
      repo,
      devbox: { ...LOCAL, setup: "sh build.sh" },
      gates: [{ kind: "tests-pass", command: "cat test/* | sort; false" }],
      policy: { pinned: ["test/**"] },
      maker: agent(`echo edited > ${named(0xfc)}; rm ${named(0xfd)}; echo added > ${named(0xff)}
        cat > build.sh <<'END'\necho built > ${named(0xfe)}\nEND\n${COMMIT}`),
      budget: { maxIterations: 1 },
    });
    expect(record.iterations[0].gates[0].output).toBe("252\n253\n254\nplain\n");
  });

  it("stops measuring the base's tests when the loop is paused", async () => {
    const pid = join(site.folder(), "pid");
    const loop = await site.start({
      devbox: LOCAL,
      gates: [
        { kind: "tests-pass", command: `echo $$ > ${pid}.new; mv ${pid}.new ${pid}; sleep 3000`, report: "junit.xml" },
      ],
      maker: agent("sleep 3000"),
    });
    await eventually(() => expect(existsSync(pid)).toBe(true));
    await loop.pause({ now: true });
    await eventually(() => expect(isRunning(readFileSync(pid, "utf8"))).toBe(false));
    await loop.cancel();
  });
});

describe.skipIf(!hasDocker).concurrent("a container", () => {
  const docker = (...args) => execFileSync("docker", ["-H", dockerHost, ...args], { encoding: "utf8" }).trim();
  const fetches = (url) =>
    `node -e 'const { hostname: host, port } = new URL(process.env.HTTP_PROXY);
      for (const options of [{ host, port, path: "${url}" }, "${url}"])
        http.get(options, (reply) => reply.pipe(process.stdout)).on("error", (error) => console.log(error.code));'`;

  it("holds no key, and reaches no server on the host", async () => {
    const { cloneUrl } = await onGitHub("contained");
    const url = `${server.url}/contained`;
    // It prints only the start of a key, since Pawl would redact a whole one. The git identity shows that it works.
    const search = `{ env; git config -l; cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; find /pawl/home /pawl/tmp .git /tmp /etc -type f -exec cat {} +; } 2>/dev/null |
      grep -aoE 'sk-[a-z-]*dummy|ghp_[0-9a-f]{8}|dummy-servic[e]|_BASE_UR[L]=|GIT_AUTHOR_NAM[E]=' | sort -u | sed 's/^/found /'`;
    const probe = `${search}; ${fetches(url)}`;
    const gates = [
      { kind: "tests-pass", command: probe },
      { kind: "eval-script", command: fetches(url), holdout: join(site.folder({ "held/a": "" }), "held") },
    ];
    const loop = await site.start({
      repo: cloneUrl,
      gates,
      devbox: { install: "echo $SERVICE_TOKEN > /etc/registry-login", installEnv: ["SERVICE_TOKEN"] },
      maker: agent(`${probe}; ${DONE}`),
      verifier: agent(`${probe}\n${says("report_verdict", verdict(gates))}`),
    });
    const record = await loop.result();
    expect(record.stopReason, record.reason).toBe("verified");

    const lines = await transcriptOf(loop);
    const said = (role) =>
      lines.flatMap((line) => (line.role === role && line.kind === "text" ? line.text : [])).join("\n");
    const [visible, heldOut] = record.iterations[0].gates.map(({ output }) => output);
    for (const output of [said("maker"), said("verifier"), visible]) {
      expect(output.match(/^found .*/gm)).toEqual(["found GIT_AUTHOR_NAME="]);
      expect(output).toContain("ECONNREFUSED");
      expect(output).toContain("not a public address");
    }
    expect(heldOut).toContain("a held-out gate reaches only devbox.allowHosts");
    expect(server.received.filter(({ path }) => path === "/contained")).toEqual([]);
  });

  it("of the owner's serves the maker and no grader, gets no installEnv, opens on a broken manifest, and is left running", async ({
    onTestFinished,
  }) => {
    const container = docker("run", "-d", "--network=none", images.node, "sh", "-c", "touch /owners; exec sleep 3000");
    onTestFinished(() => void docker("rm", "-f", container));
    const repo = site.repo({ "setup.py": "true\n" });
    git(repo, "checkout", "-qb", "broken");
    writeFileSync(join(repo, "setup.py"), "false\n");
    git(repo, "commit", "-qam", "Break the install");
    git(repo, "checkout", "-q", "main");
    const install = 'printf %s "$SERVICE_TOKEN" | wc -c > length; sh setup.py';
    const record = await site.run({
      repo,
      branch: "broken",
      devbox: { container, install, installEnv: ["SERVICE_TOKEN"] },
      gates: [{ kind: "tests-pass", command: "test -f done.txt && test ! -e /owners && ! grep -qx 0 length" }],
      maker: agent(`test -e /owners && grep -qx 0 length && echo true > setup.py && ${DONE}`),
    });
    expect(outcomes(record)).toEqual(["verified"]);
    expect(docker("exec", container, "ls", "-A", "/var/tmp")).toBe("");
  });
});
