import * as fc from "fast-check";
import picomatch from "picomatch";
import { describe, expect, test } from "vitest";
import { areOtherModels } from "../../activities/engines/choose.ts";
import { claimInTheWay, claimsOverlap } from "../../domain/claims.ts";
import { parseLoop } from "../../domain/loop-file/parse.ts";
import { parseOrThrow } from "../../domain/loop-file/problems.ts";
import { estimateOf } from "../../domain/standing/estimate.ts";
import { standingSchema } from "../../domain/standing/file.ts";
import { parseTriage } from "../../domain/standing/findings.ts";
import { queueOf, reconcile, started } from "../../domain/standing/items.ts";
import { pushesUnasked, whyNoMoreLoops } from "../../domain/standing/limits.ts";
import { itemLoopId } from "../../domain/standing/names.ts";
import { auditFindings, outdatedFindings } from "../../domain/standing/npm.ts";
import { pipFindings, readRequirements } from "../../domain/standing/pip.ts";
import { readinessOf } from "../../domain/standing/readiness.ts";
import { nextTick, ticksPerDay } from "../../domain/standing/schedule.ts";

const SEEDED = { seed: 8, numRuns: 300 };
const MONDAY = Date.UTC(2030, 0, 7);
const rulesOf = (keys = {}) => parseOrThrow(standingSchema, { name: "n", schedule: "1h", triage: "ls", ...keys }).rules;

describe("claims", () => {
  const names = ["a", "b", "ab", "a.ts", "b.md", ".a"];
  const wild = ["*", "**", "a*", "*b", "*.ts", "*.md", "?", "a?", "{a,b}", "{a/b,ab}", "[ab]", "@(a|b)", "a*.ts"];
  const glob = fc.array(fc.constantFrom(...names, ...wild), { minLength: 1, maxLength: 3 }).map((all) => all.join("/"));
  const deeper = (paths) => paths.flatMap((path) => names.map((name) => `${path}/${name}`));
  const paths = [...names, ...deeper(names), ...deeper(deeper(names))];

  test("overlap whenever some path matches both", async () => {
    const covered = (each) => {
      const matches = picomatch(each.includes("*.") ? each : [each, `${each}/**`], { dot: true });
      return paths.filter((path) => matches(path));
    };
    await fc.assert(
      fc.property(glob, glob, (one, other) => {
        const shared = covered(one).some((path) => picomatch.isMatch(path, other, { dot: true }));
        expect(claimsOverlap([one], [other])).toBe(shared || claimsOverlap([other], [one]));
      }),
      { ...SEEDED, numRuns: 600 },
    );
  });

  test.each([
    ["src/a/**", "src/b/**", false],
    ["a.txt", "b.txt", false],
    ["src/*.ts", "src/*.md", false],
    ["*.md", "**/*.ts", false],
    ["packages/*/docs", "packages/*/src", false],
    ["./src/", "/src/deep/x.ts", true],
    ["*.md", "src/**", true],
    [".", "x", true],
  ])("%s and %s overlap: %s", (one, other, overlap) => {
    expect(claimsOverlap([one], [other])).toBe(overlap);
  });

  test("are never held by two that overlap, and some loop can always go on, in any order of coming and going", async () => {
    const step = fc.oneof(fc.array(glob, { minLength: 1, maxLength: 3 }), fc.nat());
    await fc.assert(
      fc.property(fc.array(step, { maxLength: 25 }), (steps) => {
        let queue = [];
        let held = [];
        for (const [at, each] of steps.entries()) {
          if (Array.isArray(each)) queue.push({ loopId: `${at}`, repo: "/r", globs: each });
          else queue = queue.toSpliced(each % (queue.length + 1), 1);
          const holders = queue.filter(({ loopId }) => !claimInTheWay(queue, loopId));
          expect(holders.length > 0).toBe(queue.length > 0);
          expect(held.filter((claim) => queue.includes(claim) && !holders.includes(claim))).toEqual([]);
          const clash = (one) => holders.some((other) => one !== other && claimsOverlap(one.globs, other.globs));
          expect(holders.filter(clash)).toEqual([]);
          held = holders;
        }
      }),
      SEEDED,
    );
  });

  test("meet only on one repository, however it is spelled", () => {
    const repos = ["https://github.com/a/b.git", "https://github.com/a/c", "git@github.com:a/b"];
    const queue = repos.map((repo, at) => ({ loopId: `${at}`, repo, globs: ["src"] }));
    expect(["1", "2"].map((id) => claimInTheWay(queue, id)?.loopId)).toEqual([undefined, "0"]);
    expect(() => parseLoop({ goal: "g", claims: ["!src"] })).toThrow('no "!"');
  });
});

describe("items", () => {
  const OWN = "0123456789abcdef0123456789abcdef01234567";
  const limits = { autonomy: "assisted", branches: [], escalate: [] };
  const finding = (version, more = {}) => ({ key: "k", version, goal: "g", ...more });
  const after = (items, found, { stopReason = null, events = [], now = 0 } = {}) =>
    reconcile(
      items,
      { found, events, now, loops: new Map([["l", { stopReason, reason: "r", sha: OWN, commits: [OWN] }]]) },
      limits,
    );
  const working = (version) => [started(after([], [finding(version)]).items[0], "l")];

  test.each([
    [`c7 ${OWN.slice(0, 7)}`, "verified"],
    [`c8 ${OWN}`, "reported"],
    ["c7 fedcba9", "reported"],
  ])("that were verified at `c7 abcdef1` and are now at `%s` are %s", (version, state) => {
    expect(after(working("c7 abcdef1"), [finding(version)], { stopReason: "verified" }).items[0].state).toBe(state);
  });

  test.each([
    [`It fails at sha_${OWN}.`, "verified"],
    [`It hangs at sha_${OWN}.`, "reported"],
    ["It fails at sha_fedcba9.", "reported"],
  ])("that have no version, and whose goal is now `%s`, are %s", (goal, state) => {
    const printed = (goal) => parseTriage(JSON.stringify({ key: "k", goal }));
    const [item] = after([], printed("It fails at sha_abcdef1.")).items;
    expect(after([started(item, "l")], printed(goal), { stopReason: "verified" }).items[0].state).toBe(state);
  });

  test.each([
    ["the fix", "abcdef1", OWN, ["reported", 1]],
    ["a commit that needed no change", OWN, OWN, ["reported", 1]],
    ["the commit before the fix", "abcdef1", "abcdef1", ["verified", 0]],
    ["someone else's commit", "abcdef1", "fedcba9", ["reported", 0]],
  ])("that were verified, and whose checks are red on %s", (_, before, redAt, outcome) => {
    const [{ state, failures }] = after(working(before), [finding(redAt, { redAt })], { stopReason: "verified" }).items;
    expect([state, failures]).toEqual(outcome);
  });

  test.each([
    ["pending", "fedcba9", 0],
    ["fine", OWN, 0],
    ["fine", "abcdef1", 1],
    ["fine", "fedcba9", 1],
  ])("whose checks are %s at %s while their loop works lose %i loops", (quiet, version, lost) => {
    expect(after(working("abcdef1"), [{ key: "k", version, quiet }]).pruned).toHaveLength(lost);
  });

  test.each([
    ["fix/a", "escalated"],
    ["fix/b", "reported"],
  ])("on %s are %s after Pawl's push to fix/a for another item", (branch, state) => {
    const [item] = working("abcdef1");
    const hopeless = { ...item, key: "other", branch, state: "escalated", attempts: [] };
    const found = [finding(OWN, { branch: "fix/a" }), finding(OWN, { key: "other", branch })];
    const loops = new Map([["l", { stopReason: "verified", reason: null, commits: [OWN] }]]);
    const sight = { found, events: [], loops, now: 0 };
    const { items } = reconcile([{ ...item, branch: "fix/a" }, hopeless], sight, { ...limits, branches: ["fix/*"] });
    expect(items.map((each) => each.state)).toEqual(["verified", state]);
  });

  test("get at most three loops a version, whatever fails and whenever triage does", async () => {
    const ending = fc.constantFrom(null, "error", "no_progress", "verified", "user_cancelled");
    await fc.assert(
      fc.property(fc.array(fc.tuple(ending, fc.boolean())), (ticks) => {
        let items = working("1");
        for (const [stopReason, triageWorks] of ticks) {
          const next = after(items, triageWorks ? [finding("1")] : null, { stopReason });
          items = queueOf(next.items).length > 0 ? [started(next.items[0], "l")] : next.items;
        }
        const [{ attempts, state }] = items;
        expect(attempts.length).toBeLessThanOrEqual(3);
        const failed = attempts.filter(({ stopReason }) => stopReason === "error" || stopReason === "no_progress");
        expect(state === "escalated").toBe(failed.length === 3);
      }),
      SEEDED,
    );
  });

  test("that are brought outlive triage, keep a version that comes meanwhile, and are forgotten after 30 days", () => {
    const brought = after([], null, { events: [{ finding: finding("1") }] }).items;
    const busy = after([started(brought[0], "l")], [], { events: [{ finding: finding("2") }] }).items;
    expect(busy).toMatchObject([{ version: "1", state: "working" }]);
    const again = after(busy, [], { stopReason: "verified" }).items;
    expect(again).toMatchObject([{ version: "2", state: "reported" }]);
    expect(after(again, null, { now: 31 * 86_400_000 }).pruned).toEqual([]);
    expect(after(again, [], { now: 31 * 86_400_000 }).items).toEqual([]);
  });

  test("go back to the loop at a person's word, but never onto a branch that is not listed", () => {
    const retried = (more) => {
      const { items } = after([], [finding("1", more)]);
      return [items[0].state, after(items, null, { events: [{ retry: "k" }] }).items[0].state];
    };
    expect(retried({ escalate: "A major." })).toEqual(["escalated", "reported"]);
    expect(retried({ branch: "main" })).toEqual(["escalated", "escalated"]);
  });
});

test.each([
  [{ left: 25, busy: 1, started: 1 }, null],
  [{ left: 25, busy: 2, started: 1 }, expect.stringContaining("the running loops may need the rest")],
  [{ left: 90, busy: 0, started: 3 }, expect.stringContaining("maxLoopsPerTick")],
  [{ left: 0, busy: 0, started: 0 }, expect.stringContaining("tomorrow")],
])("one more loop, at ten dollars an iteration and %j", (now, reason) => {
  expect(whyNoMoreLoops(rulesOf(), parseLoop({ goal: "g" }).budget, now)).toEqual(reason);
});

test("a loop pushes unasked only to its item's own branches, and to those that are listed", () => {
  const rules = rulesOf({ autonomy: "unattended", branches: ["**", "!pawl/**"] });
  const own = (key, tick) => `pawl/${itemLoopId("n", key, tick)}`;
  const branches = [own("k", 2), own("k", 1), "fix/a", own("other", 1), "pawl/someone-elses"];
  const allowed = branches.filter((branch) => pushesUnasked(rules, itemLoopId("n", "k", 2), branch));
  expect(allowed).toEqual(branches.slice(0, 3));
});

test("triage's output is read whole or not at all", () => {
  expect(parseTriage('\r\n{"key":7,"version":2,"goal":"g","url":null,"extra":1}\r\n')).toEqual([
    { key: "7", version: "2", goal: "g" },
  ]);
  expect(() => parseTriage('{"key":"a","goal":"g"}\n> npm run triage')).toThrow(/^Line 2: .* is not JSON/);
  expect(() => parseTriage('{"key":"a"}')).toThrow("Line 1: goal: is required");
  expect(() => parseTriage('{"key":"a","goal":"g","branch":"--force"}')).toThrow("branch");
  expect(() => parseTriage("{}\n".repeat(1001))).toThrow("limit is 1000");
});

test("npm's answers become patches to make and majors to decide, and its errors no list", () => {
  const at = (current, wanted, latest) => ({ current, wanted, latest });
  const printed = {
    a: at("1.0.0", "1.0.2", "2.0.0"),
    b: at("1.0.0", "1.1.0", "1.1.0"),
    c: [at("0.1.0", "0.1.0", "0.2.0")],
  };
  expect(outdatedFindings(printed).map(({ key, version }) => `${key} ${version}`)).toEqual([
    "npm/a 1.0.2",
    "npm-major/a 2.0.0",
    "npm-major/c 0.2.0",
  ]);
  const error = { error: { code: "ECONNREFUSED", summary: "Refused" } };
  expect([outdatedFindings(error), auditFindings(error)]).toEqual([null, null]);
});

test("pip's pins are read as people write them, and an older line still gets its patch", () => {
  const { pins, indexOptions } = readRequirements(
    [
      "--index-url http://localhost/simple  # ours",
      "Django[argon2] == 4.2\r",
      "zope.Interface==6.0.1 ; python_version >= '3.8' \\",
      "    --hash=sha256:00",
      ...["django==3.0", "# old==1.0", "loose>=1.0", "wild==1.*", "early==1.0rc1", "-r more.txt"],
      "pywin32==306; sys_platform == 'win32'",
    ].join("\n"),
  );
  expect(pins.map(({ name, version }) => `${name} ${version}`)).toEqual(["django 4.2", "zope-interface 6.0.1"]);
  expect(indexOptions).toEqual(["--index-url", "http://localhost/simple"]);
  const found = pipFindings(pins[0], "django (5.1)\nAvailable versions: 5.1, 5.0, 4.3, 4.2.10, 4.2.9, 4.2, 4.1.13\n");
  expect(found.map(({ key, version }) => `${key} ${version}`)).toEqual(["pip/django 4.2.10", "pip-major/django 5.1"]);
  expect(pipFindings(pins[0], "")).toBeNull();
});

describe("a schedule", () => {
  test.each([
    [{ schedule: "15m" }, 96],
    [{ schedule: "1h", workingHours: "Mon-Fri 9-17" }, 40 / 7],
    [{ schedule: "*/10 9,10 * * mon-fri" }, 60 / 7],
    [{ schedule: "* * * * *", workingHours: "22:00-06:00" }, 480],
    [{ schedule: "@monthly" }, 1 / 28],
  ])("%j ticks %d times a day", (keys, perDay) => {
    expect(ticksPerDay(rulesOf(keys).schedule, MONDAY)).toBeCloseTo(perDay);
  });

  test("waits for the working hours of its own time zone", () => {
    const { schedule } = rulesOf({ schedule: "30m", timeZone: "asia/tokyo", workingHours: "Tuesday, Thu 09:00-17:00" });
    expect(new Date(nextTick(schedule, MONDAY)).toISOString()).toBe("2030-01-08T00:00:00.000Z");
  });

  test.each([
    [{ schedule: "often" }, "neither a duration"],
    [{ schedule: "61 * * * *" }, "five cron fields"],
    [{ schedule: 15 }, "whole seconds"],
    [{ timeZone: "Mars/Base" }, "no time zone"],
    [{ workingHours: "Mon-Fri 9-5" }, "24-hour clock"],
    [{ schedule: "0 3 * * *", workingHours: "9-17" }, "never comes round"],
    [{ triage: { source: "prs" } }, "pull-requests"],
    [{ triage: undefined }, "triage: is required"],
    [{ autonomi: "report" }, 'Did you mean "autonomy"'],
  ])("%j is refused", (keys, message) => {
    expect(() => rulesOf(keys)).toThrow(message);
  });
});

describe("readiness", () => {
  const full = {
    ...parseLoop({ goal: "g", gates: { kind: "tests-pass", command: "t", report: "r.xml" }, policy: { pinned: "t" } }),
    hasInstructions: true,
    otherVerifier: true,
    budgeted: ["maxCostUsdDaily", "maxCostUsdTotal"],
    channels: 1,
    verifiedRuns: 3,
  };

  test("runs from 0, where report is still allowed, to 100", () => {
    expect(readinessOf(full)).toMatchObject({ score: 100, level: "unattended", nextSteps: [] });
    const bare = { hasInstructions: false, otherVerifier: false, budgeted: [], channels: 0, verifiedRuns: 0 };
    const { score, level, nextSteps } = readinessOf({ ...parseLoop({ goal: "g" }), ...bare });
    expect([score, level, nextSteps.map((step) => step.slice(-5))]).toEqual([0, "report", ["(+22)", "(+20)", "(+16)"]]);
  });

  test.each([{ otherVerifier: false }, { budgeted: ["maxCostUsdTotal"] }, { verifiedRuns: 0 }])(
    "refuses unattended with %j, whatever the score",
    (lack) => {
      const { score, level } = readinessOf({ ...full, ...lack });
      expect([score >= 78, level]).toEqual([true, "assisted"]);
    },
  );

  test.each([
    [{ engine: "claude" }, { engine: "claude", model: "opus" }, false],
    [
      { engine: "claude", model: "claude-sonnet-4-5" },
      { engine: "opencode", model: "anthropic/claude-sonnet-4.5" },
      false,
    ],
    [{ engine: "claude" }, { engine: "claude", model: "sonnet" }, true],
    [{ engine: "claude" }, { engine: "codex" }, true],
  ])("takes %j and %j for two models: %s", (maker, verifier, other) => {
    expect(areOtherModels(maker, verifier)).toBe(other);
  });
});

test("an estimate uses the record's mix when there is one, and never passes the daily budget", () => {
  const none = { ticks: { empty: 0, report: 0, action: 0 }, runs: 0, endedRuns: 0, endedRunsUsd: 0, ticksUsd: 0 };
  const past = { ticks: { empty: 6, report: 0, action: 2 }, runs: 4, endedRuns: 2, endedRunsUsd: 1, ticksUsd: 0 };
  const acting = rulesOf({ autonomy: "assisted" });
  expect(estimateOf(rulesOf(), 50, none, MONDAY)).toMatchObject({ basis: "assumptions", runsPerDay: 0, usdPerDay: 0 });
  expect(estimateOf(acting, 50, none, MONDAY).usdPerDay).toBeCloseTo(2.4);
  expect(estimateOf(acting, 50, past, MONDAY)).toMatchObject({ basis: "record", runsPerDay: 12, usdPerDay: 6 });
  expect(estimateOf(acting, 3, past, MONDAY)).toMatchObject({ runsPerDay: 6, usdPerDay: 3 });
});
