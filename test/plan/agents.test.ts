import { afterAll, expect, test } from "vitest";
import { startScriptedModel } from "../../demo/scripted-model.ts";
import { agentEnv } from "../support/agents.ts";
import { block, COMMIT, git, installation } from "../support/pawl.ts";
import { statuses } from "./support.ts";

const ENGINE = "claude";
const TASKS = ["bonjour", "hallo"].map((id) => ({ id, title: `Greet with ${id}`, checks: [`It says ${id}.`] }));

function verdictFor(prompt) {
  const gates = [...prompt.matchAll(/\{ ("kind": .*), "passed": </g)].map(([, gate]) => JSON.parse(`{${gate}}`));
  return { per_gate: gates.map((gate) => ({ ...gate, passed: true, evidence: "Read it." })), overall: "pass" };
}

/** The planner and one maker each get it wrong once, and are corrected in the same conversation. */
const model = await startScriptedModel(({ prompt, lastPrompt, toolResults }) => {
  const after = (shell, text = "Done.") => (toolResults.length > 0 ? { text } : { shell });
  if (prompt.includes("You are the verifier")) return { text: block("report_verdict", verdictFor(prompt)) };
  if (lastPrompt.includes("could not be accepted")) return { text: block("report_plan", { tasks: TASKS }) };
  if (prompt.includes("You are the planner")) return after("touch planned.txt", "Two tasks will do.");
  if (prompt.includes("resolve a merge")) return after(`echo bonjour hallo $PAWL_ROLE > README.md && ${COMMIT}`);
  if (lastPrompt.includes("uncommitted work")) return after(COMMIT);
  return after(`echo $PAWL_TASK > README.md && [ $PAWL_TASK = hallo ] && ${COMMIT}`);
});
afterAll(() => model.close());

// The model is no proxy, so the CLI's own traffic goes nowhere.
const site = installation({
  env: async () => ({ PATH: (await agentEnv("", [ENGINE])).PATH, ...model.env, HTTPS_PROXY: model.url }),
});

test("a real agent CLI plans, makes, resolves and verifies, and every call is on the plan's bill", async () => {
  const spec = site.spec({ goal: "Greet twice.", gates: [], maker: ENGINE, verifier: ENGINE, maxParallel: 2 });
  const record = await (await site.pawl.plans.create(spec, { review: false })).result();

  expect([record.status, statuses(record)], record.reason).toEqual(["done", { bonjour: "done", hallo: "done" }]);
  expect(git(record.repo, "show", `${record.branch}:README.md`)).toBe("bonjour hallo resolver");
  expect(git(record.repo, "ls-tree", "--name-only", record.branch)).toBe("README.md");
  const correction = model.calls.find(({ lastPrompt }) => lastPrompt.includes("could not be accepted"));
  expect(correction.prompt).toContain("You are the planner");
  const { costUsd: ofFinal } = await site.pawl.loop(record.finalLoopId).summary();
  expect(ofFinal).toBeGreaterThan(0);
  // The judgement was one call, and all cost the same.
  expect(record.costUsd).toBeCloseTo(ofFinal * model.calls.length);
});
