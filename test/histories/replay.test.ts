import { readdirSync, readFileSync } from "node:fs";
import { Worker } from "@temporalio/worker";
import { expect, it } from "vitest";
import { builtFile } from "../../infra/paths.ts";
import * as workflows from "../../workflows/index.ts";

const FOLDER = new URL("recorded/", import.meta.url);

// A failure here means that a loop which is running now would break on this version. Guard the change with `patched`.
it("replays every recorded history on today's workflows", async () => {
  const histories = readdirSync(FOLDER).map((name) => ({
    workflowId: name.split("@")[0],
    history: JSON.parse(readFileSync(new URL(name, FOLDER), "utf8")),
  }));
  const workflowBundle = { codePath: builtFile("workflows.bundle.js") };
  const results = [];
  for await (const { workflowId, error } of Worker.runReplayHistories({ workflowBundle }, histories)) {
    results.push([workflowId, error?.message]);
  }
  const types = histories.map(
    ({ history }) => history.events[0].workflowExecutionStartedEventAttributes.workflowType.name,
  );
  expect([...new Set(types)].sort(), "Add the missing one to record.ts").toEqual(Object.keys(workflows).sort());
  expect(results).toHaveLength(histories.length);
  expect(results.filter(([, error]) => error)).toEqual([]);
});

// A replay does not notice this: it goes wrong only after a workflow task has timed out.
it("takes nothing but a timer's length from a workflow's own clock", () => {
  const sources = new URL("../../workflows/", import.meta.url);
  const lines = readdirSync(sources, { recursive: true, encoding: "utf8" })
    .filter((name) => name.endsWith(".ts"))
    .flatMap((name) => readFileSync(new URL(name, sources), "utf8").split("\n"));
  expect(
    lines.filter((line) => /Date\.now\(\)|new Date\(\)/.test(line) && !/await (condition|sleep)\(/.test(line)),
  ).toEqual([]);
});
