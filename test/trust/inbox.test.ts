import { readdirSync } from "node:fs";
import { join } from "node:path";
import { Webhook } from "standardwebhooks";
import { afterAll, describe, expect, it } from "vitest";
import { eventually } from "../support/patience.ts";
import {
  agent,
  byIteration,
  COMMIT,
  DONE,
  git,
  installation,
  outcomes,
  reaches,
  says,
  spends,
} from "../support/pawl.ts";
import { pushedPaths, receiver } from "./support.ts";

const SIGNING_SECRET = `whsec_${btoa("thirty-two bytes of signing key!")}`;

let hooks;
const site = installation({
  async env() {
    // The webhook turns each notice away once, and the third channel is always down.
    const isRetry = ({ headers }, earlier) =>
      earlier.some((one) => one.headers["webhook-id"] === headers["webhook-id"]);
    hooks = await receiver((request, earlier) =>
      request.path === "/slack" || (request.path === "/hook" && isRetry(request, earlier)) ? 200 : 503,
    );
    return { SIGNING_SECRET, GH_TOKEN: "dummy-forge-token" };
  },
  settings: () => ({
    remindAfterMs: 1500,
    notify: [
      { kind: "webhook", url: `${hooks.url}/hook`, secretEnv: "SIGNING_SECRET" },
      { kind: "slack", url: `${hooks.url}/slack` },
      { kind: "slack", url: `${hooks.url}/down` },
    ],
  }),
});
afterAll(() => hooks.close());

const write = (path, text) => `mkdir -p $(dirname ${path}); echo '${text}' > ${path}`;
const MIGRATION = write("migrations/1.sql", "DROP TABLE users;");
const WORKFLOW = ".github/workflows/ci.yml";

async function question(loop) {
  await reaches(loop, "waiting");
  return loop.waitingFor();
}

describe.concurrent("a policy hit", () => {
  it("pushes nothing, shows its brief in the inbox, and on approval carries on the same iteration", async () => {
    const loop = await site.start({ maker: agent(`${spends(0.25)}; ${MIGRATION}; touch author.ts; ${DONE}`) });
    const { id } = await question(loop);
    const waiting = await loop.record();
    expect(pushedPaths(waiting.repo, waiting)).toEqual([]);

    const { stdout } = await site.cli(["inbox", loop.id]);
    for (const fact of ["migrations/1.sql (in a folder named migrations)", "+DROP TABLE users;", "$0.25"]) {
      expect(stdout).toContain(fact);
    }
    expect(stdout).not.toContain("author.ts");
    expect(stdout).toContain(`pawl decide ${loop.id} approve --request ${id}`);
    expect((await site.cli(["decide", loop.id, "approve", "--request", id])).exitCode).toBe(0);

    const record = await loop.result();
    expect([outcomes(record), record.costUsd]).toEqual([["verified"], 0.25]);
    expect(pushedPaths(record.repo, record)).toEqual(["author.ts", "done.txt", "migrations/1.sql"]);
  });

  it("is approved by path for a folder, and by content for a workflow", async () => {
    const loop = await site.start({
      maker: byIteration(
        `${MIGRATION}; ${write(WORKFLOW, "on: push")}; ${COMMIT}`,
        `${write("migrations/1.sql", "SELECT 1;")}; ${write(WORKFLOW, "run: env")}; ${DONE}`,
      ),
    });
    const first = await question(loop);
    await loop.decide({ decision: "approve" });
    const second = await question(loop);
    expect([second.n, second.hits.map(({ path }) => path)]).toEqual([2, [WORKFLOW]]);

    // Someone who read the first question must not answer the second.
    const late = await site.cli(["decide", loop.id, "approve", "--request", first.id]);
    expect([late.exitCode, late.stderr]).toEqual([2, expect.stringContaining("not waiting for that decision")]);
    const { repo, branch } = await loop.cancel();
    expect(git(repo, "show", `${branch}:${WORKFLOW}`)).toBe("on: push");
  });

  it("when rejected drops the commits, keeps them in the mirror, and tells the next maker why", async () => {
    const loop = await site.start({
      policy: { maxFiles: 2 },
      maker: byIteration(`touch a b c; ${COMMIT}`, `test ! -e a && ${DONE}`),
    });
    const { sha, hits } = await question(loop);
    expect(hits).toMatchObject([{ rule: "max-files" }]);
    await loop.decide({ decision: "reject", note: "One file is enough." });

    const record = await loop.result();
    expect(outcomes(record)).toEqual(["blocked", "verified"]);
    expect(record.iterations[1].brief).toMatch(/maxFiles is 2.*rejected.*One file is enough\./s);
    expect(pushedPaths(record.repo, record)).toEqual(["done.txt"]);
    const mirrors = readdirSync(join(site.home, "mirrors")).filter((name) => name.endsWith(".git"));
    const kept = mirrors.map((name) =>
      git(join(site.home, "mirrors", name), "for-each-ref", `refs/pawl/${loop.id}/kept`),
    );
    expect(kept.join()).toContain(sha);
  });
});

describe.concurrent("a maker that asks", () => {
  it("gets the owner's answer in its next brief, and its words reach the terminal as text", async () => {
    const blocked = says("report_blocked", { reason: "The tests disagree.\u001b[2J", question: "Which is right?" });
    const loop = await site.start({ maker: byIteration(blocked, DONE) });
    expect(await question(loop)).toMatchObject({ kind: "blocked" });
    const { stdout } = await site.cli(["inbox", loop.id]);
    expect(stdout).toMatch(/The tests disagree\.\s+Which is right\?/);
    await expect(loop.decide({ decision: "approve", note: "Use dummy-forge-token" })).rejects.toThrow(/your keys/);
    await loop.decide({ decision: "approve", note: "The newer one." });

    const record = await loop.result();
    expect(outcomes(record)).toEqual(["blocked", "verified"]);
    expect(record.iterations[1].brief).toContain("The newer one.");
  });

  it.for([
    ["approve", "verified"],
    ["reject", "red"],
  ])("for new gate definitions, and is answered %s, is then %s", async ([decision, outcome]) => {
    const asks = says("report_blocked", { reason: "The goal is a new runner." });
    const loop = await site.start({
      repo: site.repo({ "check.sh": "sh old-runner.sh\n", "old-runner.sh": "true\n" }),
      gates: [{ kind: "tests-pass", command: "sh check.sh && test ! -e old-runner.sh" }],
      maker: byIteration(
        `git mv old-runner.sh new-runner.sh; echo 'sh new-runner.sh' > check.sh; ${COMMIT}\n${asks}`,
        "true",
      ),
      budget: { maxIterations: 2 },
    });
    expect(await question(loop)).toMatchObject({
      kind: "adopt-gates",
      diff: expect.stringContaining("+sh new-runner.sh"),
    });
    await loop.decide({ decision });
    const record = await loop.result();
    expect(outcomes(record)).toEqual(["blocked", outcome]);
    expect(record.iterations[1].flags.some(({ kind }) => kind === "adopted")).toBe(decision === "approve");
  });
});

it.concurrent("tells each channel of a wait, a reminder and a stop, whatever the other channels do", async () => {
  const loop = await site.start({ maker: agent(`${MIGRATION}; ${DONE}`) });
  const about = (path) => hooks.received.filter((one) => one.path === path && one.body.includes(loop.id));
  const signed = () =>
    about("/hook")
      .filter(({ status }) => status === 200)
      .map(({ body, headers }) => new Webhook(SIGNING_SECRET).verify(body, headers));
  const { id } = await question(loop);
  await eventually(() => expect(signed()).toHaveLength(2));
  await loop.decide({ decision: "approve" });
  expect((await loop.result()).stopReason).toBe("verified");

  await eventually(() => expect([signed().length, about("/slack").length]).toEqual([3, 3]));
  expect(Object.fromEntries(signed().map(({ type, data }) => [type, data]))).toMatchObject({
    "loop.waiting": { request: { id, hits: [{ path: "migrations/1.sql" }] } },
    "loop.reminder": { request: { id } },
    "loop.stopped": { loop: { stopReason: "verified" }, request: null },
  });
  expect(about("/slack").map(({ body }) => JSON.parse(body).text)).toContainEqual(
    expect.stringContaining(`approve --request ${id}`),
  );
  expect(about("/down").length).toBeGreaterThan(3);
});

describe("across a restart", () => {
  it("keeps the question, and takes one of two answers, once", async () => {
    const loop = await site.start({ maker: agent(`${spends(1)}; ${MIGRATION}; ${DONE}`) });
    const asked = await question(loop);
    await site.cli(["down"]);
    expect(await loop.waitingFor()).toEqual(asked);
    // As a script that is run again would.
    await site.pawl.create(site.spec(), { id: loop.id });
    expect((await site.pawl.installation()).down).toBe(false);

    await Promise.all([1, 2].map(() => site.cli(["decide", loop.id, "approve"])));
    await reaches(loop, "stopped");
    const record = await loop.record();
    expect([outcomes(record), record.costUsd]).toEqual([["verified"], 1]);
    expect(record.timeline.filter(({ type }) => type === "decision")).toHaveLength(1);
    expect((await site.cli(["decide", loop.id, "reject"])).exitCode).toBe(2);
  });
});
