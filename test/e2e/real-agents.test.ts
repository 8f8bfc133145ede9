import { execFileSync } from "node:child_process";
import { afterAll, describe, expect, it } from "vitest";
import { startScriptedModel } from "../../demo/scripted-model.ts";
import { dockerHost, hasDocker, images } from "../support/docker.ts";
import { startGitHub } from "../support/github.ts";
import { block, git, hears, installation, outcomes, verdict } from "../support/pawl.ts";

const GATES = [{ kind: "tests-pass", command: "sh test.sh" }];
const PROJECT = {
  "add.sh": "echo $(($1 - $2))\n",
  "test.sh": 'test "$(sh add.sh 2 3)" = 5 && echo "1 test passed"\n',
  "AGENTS.md": "House rule: keep add.sh on one line.\n",
};
const FIX = `echo 'echo $(($1 + $2))' > add.sh && git commit -qam 'Add, do not subtract'`;
const INSPECT = "cat add.sh; sh test.sh; id -u; command -v node claude codex; ls /sys/class/net";

/** Each loop's goal names the script that answers for it. */
const scripts = new Map();
const isVerifier = (call) => call.prompt.includes("You are the verifier");

describe
  .skipIf(!hasDocker)
  .concurrent("the real Claude Code and Codex, in a container of an image that has neither, nor Node", () => {
    let github;
    let model;
    const site = installation({
      devbox: { kind: "docker", image: images.bare },
      async env() {
        github = await startGitHub();
        model = await startScriptedModel((call) => [...scripts].find(([goal]) => call.prompt.includes(goal))[1](call));
        return { DOCKER_HOST: dockerHost, ...github.env, ...model.env };
      },
    });
    afterAll(() => Promise.all([github.close(), model.close()]));

    const containersOf = (id) =>
      execFileSync("docker", ["-H", dockerHost, "ps", "-a", "--format", "{{.Labels}}"], { encoding: "utf8" })
        .split("\n")
        .filter((labels) => labels.includes(id));

    it.for([
      ["claude", "messages", "responses"],
      ["codex", "responses", "messages"],
    ])(
      "%s makes, the other verifies by running the tests, and the pull request opens",
      async ([engine, makes, verifies]) => {
        const goal = `Make add.sh add, with ${engine}.`;
        const calls = [];
        scripts.set(goal, (call) => {
          calls.push(call);
          const [result] = call.toolResults;
          if (!isVerifier(call))
            return result === undefined ? { shell: FIX } : { text: "A private remark of the maker's." };
          if (call.lastPrompt.includes("could not be accepted"))
            return { text: block("report_verdict", verdict(GATES)) };
          return result === undefined ? { shell: INSPECT } : { text: "It all looks fine to me." };
        });
        const { cloneUrl, dir } = await github.createRepo("acme", engine, site.repo(PROJECT));
        const main = git(dir, "rev-parse", "main");
        const record = await site.run({ goal, repo: cloneUrl, gates: GATES, maker: { engine }, verifier: undefined });

        expect([record.stopReason, record.reason, outcomes(record)]).toEqual([
          "verified",
          expect.any(String),
          ["verified"],
        ]);
        const [making, verifying] = [calls.filter((call) => !isVerifier(call)), calls.filter(isVerifier)];
        expect(making.map(({ protocol }) => protocol)).toEqual([makes, makes]);
        expect(verifying.map(({ protocol }) => protocol)).toEqual([verifies, verifies, verifies]);
        expect(JSON.stringify(making[0].body)).toContain("House rule");
        expect(JSON.stringify(verifying.map(({ body }) => body))).not.toMatch(/House rule|private remark/);
        expect(verifying[1].toolResults[0]).toMatch(/\$1 \+ \$2\)\)\n1 test passed\n1000\n/);
        expect(JSON.stringify(verifying[2].body)).toContain("It all looks fine to me.");

        const ledger = await site.pawl.loop(record.id).ledger();
        expect(ledger.map(({ estimated }) => estimated)).toEqual([false, false, false, false, false]);
        expect(record.costUsd).toBeGreaterThan(0);

        const pulls = github.pulls.filter(({ head }) => head === record.branch);
        expect(pulls).toMatchObject([
          { url: record.pullRequestUrl, base: "main", sha: record.sha, body: expect.stringContaining(goal) },
        ]);
        expect(github.violations).toEqual([]);
        expect(git(dir, "rev-parse", "main")).toBe(main);
        expect(containersOf(record.id)).toEqual([]);
      },
    );

    it("kills Claude Code mid-run when the gateway's meter crosses the cap, and pushes its commits", async () => {
      const goal = "Spend without end.";
      let served = 0;
      scripts.set(goal, () => ({ shell: ++served === 1 ? FIX : "true", usage: { input: 100_000, output: 1000 } }));
      const repo = site.repo(PROJECT);
      const maker = { engine: "claude", model: "claude-sonnet-4-5" };
      const record = await site.run({ goal, repo, gates: GATES, maker, budget: { maxCostUsdPerIteration: 1 } });
      // At $3 a million tokens in and $15 out, the fourth call is the one that crosses $1.
      expect([served, record.costUsd, record.stopReason, outcomes(record)]).toEqual([
        4,
        1.26,
        "budget_exhausted",
        ["halted"],
      ]);
      expect(git(repo, "log", "-1", "--format=%s", record.branch)).toBe("Add, do not subtract");
    });

    it("resumes the maker's own conversation after a pause", async () => {
      const goal = "Take a break.";
      // The CLI saves its conversation a little behind, and a pause does not wait for it.
      const untilSaved = `until grep -rq 'thinking it over' "$CLAUDE_CONFIG_DIR/projects"; do sleep 0.2; done`;
      let resumed;
      scripts.set(goal, (call) => {
        if (isVerifier(call)) return { text: block("report_verdict", verdict(GATES)) };
        if (!call.lastPrompt.includes("interrupted")) {
          return { shell: call.toolResults.length === 0 ? untilSaved : "sleep 3000" };
        }
        resumed = call;
        return call.toolResults.length === 0 ? { shell: FIX } : { text: "Done." };
      });
      const loop = await site.start({
        goal,
        repo: site.repo(PROJECT),
        gates: GATES,
        maker: { engine: "claude" },
        verifier: undefined,
      });
      await hears(loop, "sleep 3000");
      await loop.pause({ now: true });
      await loop.resume();
      expect(outcomes(await loop.result())).toEqual(["verified"]);
      expect(JSON.stringify(resumed.body)).toContain("thinking it over");
    });
  });
