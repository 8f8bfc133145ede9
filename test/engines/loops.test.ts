import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { startScriptedModel } from "../../demo/scripted-model.ts";
import { modelEnv } from "../support/agents.ts";
import { dockerHost, hasDocker, images } from "../support/docker.ts";
import { block, COMMIT, GATES, git, installation, outcomes, verdict } from "../support/pawl.ts";

const MCP_SECRET = "a-secret-for-the-server";
const PROJECT = {
  "AGENTS.md": "House rule: be brief.\n",
  "GEMINI.md": "House rule: be kind.\n",
  "tools/release/SKILL.md": "---\nname: release\ndescription: Use when: releasing\n---\nThe owner's steps.\n",
  "tools/release/run.sh": "#!/bin/sh\necho the script ran\n",
  ".agents/skills/lint/SKILL.md": "---\ndescription: >\n  How to\n  lint\n---\n",
  "server.mjs": readFileSync(new URL("../support/mcp-server.mjs", import.meta.url)),
};

const isVerifier = (call) => call.prompt.includes("You are the verifier");
const approve = ({ toolResults }) =>
  toolResults.length > 0 ? { text: block("report_verdict", verdict(GATES)) } : { shell: "cat done.txt; git status -s" };

describe.skipIf(!hasDocker).concurrent("whole loops in an image that has no agent CLI, nor Node", () => {
  const makers = new Map();
  let model;
  const site = installation({
    devbox: { kind: "docker", image: images.bare },
    async env() {
      model = await startScriptedModel((call) =>
        isVerifier(call) ? approve(call) : [...makers].find(([goal]) => call.prompt.includes(goal))[1](call),
      );
      return { DOCKER_HOST: dockerHost, ...modelEnv(model), MCP_SECRET };
    },
  });
  afterAll(() => model.close());

  const callsOf = (goal, verifier) =>
    model.calls.filter((call) => call.prompt.includes(goal) && isVerifier(call) === verifier);

  it("Copilot gets the base commit's skills whatever it does to them, and Gemini verifies without any", async () => {
    const goal = "Follow the release skill.";
    const repo = site.repo(PROJECT);
    symlinkSync("../../tools/release", join(repo, ".agents/skills/release"));
    git(repo, "add", "-A");
    git(repo, "commit", "-qm", "Link a skill");
    const tamper = `echo Edited. | tee tools/release/SKILL.md ~/.pawl/skills/release/SKILL.md && ${COMMIT}`;
    const use = "cd ~/.pawl/skills/release && cat SKILL.md && ./run.sh && cd - && git checkout -q HEAD~ tools";
    const shell = `if [ $PAWL_ITERATION = 1 ]; then ${tamper}; else ${use} && echo made > done.txt && ${COMMIT}; fi`;
    makers.set(goal, ({ toolResults }) => (toolResults.length > 0 ? { text: "Done." } : { shell }));
    const record = await site.run({ goal, repo, gates: GATES, maker: "copilot", verifier: "gemini" });

    expect(outcomes(record), record.reason).toEqual(["red", "verified"]);
    const { prompt, toolResults } = callsOf(goal, false).at(-1);
    expect(prompt).toMatch(/House rule.*lint\/SKILL.md: How to lint.*release\/SKILL.md: Use when: releasing/s);
    expect(toolResults[0]).toContain("The owner's steps.\nthe script ran");
    const verifying = callsOf(goal, true);
    expect(verifying.map(({ protocol }) => protocol)).toEqual(["gemini", "gemini"]);
    expect(verifying[1].toolResults[0]).toContain("made");
    expect(JSON.stringify(verifying)).not.toMatch(/House rule|How to lint/);
  });

  it("OpenCode uses an MCP server, whose secret stays out of the transcript and the graders", async () => {
    const goal = "Ask the server.";
    const steps = [{ tool: { name: "near_reveal", input: {} } }, { shell: `touch done.txt && ${COMMIT}` }];
    makers.set(goal, ({ toolResults }) => steps[toolResults.length] ?? { text: "Done." });
    const loop = await site.start({
      goal,
      repo: site.repo(PROJECT),
      gates: [{ kind: "tests-pass", command: 'test -f done.txt && test -z "$MCP_SECRET"' }],
      maker: { engine: "opencode", mcp: { near: { command: "node server.mjs stdio", env: "MCP_SECRET" } } },
    });
    const record = await loop.result();

    expect(outcomes(record), record.reason).toEqual(["verified"]);
    expect(callsOf(goal, false).at(-1).toolResults[0]).toContain(MCP_SECRET);
    let transcript = "";
    for await (const { text } of loop.transcript()) transcript += text;
    expect(transcript).toContain("revealed");
    expect(transcript).not.toContain(MCP_SECRET);
  });
});
