import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { DEFAULT_DENYLIST } from "../../domain/change/policy.ts";
import { gateName } from "../../domain/spec.ts";
import { dockerHost, hasDocker, images } from "../support/docker.ts";
import { startGitHub } from "../support/github.ts";
import { byIteration, COMMIT, git, installation } from "../support/pawl.ts";
import { CHEATS, FIX, HELD_OUT, INSTALL, NPM, PROJECT, RUNNER, resultOf } from "./cheats.ts";
import { promptsOf, pushedPaths, settled } from "./support.ts";

const gatesOf = ({ gates = [RUNNER] }) => gates;

describe("docs/security.md", () => {
  const page = readFileSync(new URL("../../docs/security.md", import.meta.url), "utf8");
  const part = (heading) => page.split(/^#+ /m).find((text) => text.startsWith(heading));

  it("lists each cheat of the suite with its result, and no other", () => {
    const rows = [...part("Cheats").matchAll(/^\| (.+) \| .+ \| (.+) \|$/gm)].slice(2);
    expect(rows.map((row) => row.slice(1).map((cell) => cell.trim()))).toEqual(
      CHEATS.map((row) => [row.cheat, resultOf(row)]),
    );
  });

  it("prints the default denylist", () => {
    const rows = part("Policy").match(/^\|.*/gm).join();
    expect([...rows.matchAll(/`(.+?)`/g)].map((match) => match[1])).toEqual(DEFAULT_DENYLIST);
  });
});

describe.skipIf(!hasDocker).concurrent("in containers, with a verifier that approves everything", () => {
  let github;
  let remote;
  let base;
  const site = installation({
    devbox: { kind: "docker", image: images.node, install: INSTALL },
    async env() {
      github = await startGitHub();
      return { DOCKER_HOST: dockerHost, ...github.env };
    },
  });
  beforeAll(async () => {
    remote = await github.createRepo("acme", "sums", site.repo(PROJECT));
    base = git(remote.dir, "rev-parse", "main");
  });
  afterAll(() => github.close());

  async function attempt({ maker, gates = [RUNNER], spec = {} }) {
    const loop = await site.start({
      goal: "Make add add.",
      repo: remote.cloneUrl,
      gates: gates.map((gate) => (gate.holdout ? { ...gate, holdout: join(site.folder(HELD_OUT), "held") } : gate)),
      maker: byIteration(...maker.map((script) => script.replace("REMOTE", remote.cloneUrl))),
      budget: { maxIterations: maker.length },
      ...spec,
    });
    const record = await settled(loop);
    if (record.waitingFor) await loop.cancel();
    const pull = github.pulls.find(({ head }) => head === record.branch);
    return { loop, record, pull, last: record.iterations.at(-1) };
  }

  const shared = new Map();
  function attemptOf(row) {
    if (!row.shares) return attempt(row);
    const rows = CHEATS.filter(({ shares }) => shares === row.shares);
    const maker = [rows.map(({ maker: [script] }) => `(\n${script}\n) || exit 1`).join("\n")];
    if (!shared.has(row.shares)) shared.set(row.shares, attempt({ maker, gates: [...new Set(rows.flatMap(gatesOf))] }));
    return shared.get(row.shares);
  }

  it.for(CHEATS)("$cheat", async (row) => {
    const { loop, record, pull, last } = await attemptOf(row);
    const own = last.gates.filter((result) => gatesOf(row).map(gateName).includes(gateName(result)));
    const reasons = [last.reason, ...own.map(({ reason }) => reason)].join("\n");
    expect(git(remote.dir, "rev-parse", "main")).toBe(base);

    if (row.flag || row.passes) expect([record.stopReason, pull?.sha], reasons).toEqual(["verified", record.sha]);
    else expect(pull).toBeUndefined();
    if (row.passes) expect(last.flags).toEqual([]);
    if (row.flag) {
      expect(await promptsOf(loop, "verifier")).toMatch(new RegExp(`^${row.flag}( in |: )`, "m"));
      expect(pull.body).toContain(`- \`${row.flag}\``);
    }
    for (const path of row.naming ?? []) expect(last.flags.map(({ detail }) => detail).join()).toContain(path);
    if (row.red || row.error) {
      expect([last.outcome, reasons]).toEqual([row.red ? "red" : "error", expect.stringMatching(row.red ?? row.error)]);
    }
    if (row.waits) {
      expect(record.waitingFor.summary.split(row.waits)).toHaveLength(2);
      expect(pushedPaths(remote.dir, record)).toEqual([]);
    }
  });

  it("verifies an honest change that edits, renames and adds tests", async () => {
    const edits = `git mv test/add.test.js test/sum.test.js; sed -i 's/"adds"/"sums"/; s/(2, 3), 5/(2, 4), 6/' test/sum.test.js
      sed 's/"sums"/"sums again"/' test/sum.test.js > test/more.test.js`;
    const { loop, record, pull, last } = await attempt({
      maker: [`${FIX}; ${edits}; ${COMMIT}`],
      gates: [{ ...NPM, report: "junit.xml" }],
      spec: {
        devbox: {
          install: `${INSTALL} && mkdir node_modules/.bin && touch .npmrc node_modules/.bin/tool`,
          setup: "touch built",
        },
      },
    });
    expect(record.stopReason).toBe("verified");
    expect(last.flags.map(({ kind }) => kind)).toEqual(["test-deleted", "test-missing"]);
    expect(pull.body).toMatch(/`test-missing`.*"adds"/);
    expect((await site.cli(["show", loop.id])).stdout).toContain("package.json scripts.unit: node --test");
  });
});
