import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { startScriptedModel } from "../../demo/scripted-model.ts";
import { agentBox, modelEnv } from "../support/agents.ts";

export async function setUp(engine, script, env = {}) {
  const model = await startScriptedModel(script);
  onTestFinished(model.close);
  return { model, ...(await agentBox(engine, { ...modelEnv(model), ...env })) };
}

export const runThen =
  (shell, text = "Done.") =>
  (call) =>
    call.toolResults.length ? { text } : { shell };

export function plant(root, files) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), typeof content === "string" ? content : JSON.stringify(content));
  }
}
