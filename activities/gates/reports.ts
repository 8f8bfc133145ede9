import { named } from "../../domain/change/flags.ts";
import { compareReports, type TestCase } from "../../domain/change/junit.ts";
import { shortHash } from "../../domain/hash.ts";
import type { Flag } from "../../domain/record.ts";
import { type CommandGate, gateName, isCommandGate } from "../../domain/spec.ts";
import type { Step } from "../steps/step.ts";
import { type GateRun, runGates } from "./run.ts";

const HELD_OUT = "in a held-out gate; the owner has its output in the record";

/** For each gate with a report, the tests that it runs on the owner's commit; null where it wrote no report there. */
type Baseline = Record<string, TestCase[] | null>;

const runs = new WeakMap<Promise<Baseline>, AbortController>();

/** Measured once, beside the first maker turn, and kept. */
export function baselineOf(step: Step, sha: string): Promise<Baseline> {
  const { store } = step;
  const loopId = step.terms.parent?.id ?? step.loopId;
  const commandGates = step.terms.gates.filter(isCommandGate);
  // A gate may depend on those before it, such as tests on a build.
  const gates = commandGates.slice(0, commandGates.findLastIndex((gate) => gate.report) + 1);
  if (gates.length === 0) return Promise.resolve({});

  const key = shortHash("baseline", sha, gates, step.terms.holdouts);
  const stop = new AbortController();
  const baseline = step.memo.get(key, async () => {
    const stored = await store.grading.baseline<Baseline>(loopId, key);
    if (stored) return stored;
    const runOf = await runGates({ ...step, signal: AbortSignal.any([stop.signal, step.closing.signal]) }, sha, gates);
    const measured: Baseline = {};
    for (const gate of gates.filter(({ report }) => report)) {
      const { report } = runOf(gate);
      measured[gateName(gate)] = report?.ok ? report.tests : null;
    }
    await store.grading.setBaseline(loopId, key, measured);
    return measured;
  });

  // The run outlives the step that began it, but not a pause or a cancel of any step that wants it.
  const running = runs.get(baseline) ?? stop;
  runs.set(baseline, running);
  step.signal.addEventListener("abort", () => running.abort());
  return baseline.catch((error) => {
    const stoppedByAnother = running.signal.aborted && !step.signal.aborted;
    return stoppedByAnother ? baselineOf(step, sha) : Promise.reject(error);
  });
}

interface ReportRuling {
  /** Why the gate fails; null if it passes. */
  failure: string | null;
  failedTests: number | null;
  flags: Flag[];
}

/** With a report named, exit 0 is not enough: it must be whole, free of failures, and cover what ran on the base. */
export function ruleOnReport(gate: CommandGate, run: GateRun, baseline: Baseline, touchesTests: boolean): ReportRuling {
  const { report } = run;
  if (!report) return { failure: run.failure, failedTests: null, flags: [] };
  if (!report.ok) {
    return {
      failure: run.failure ?? `its report ${gate.report} is unusable: ${report.reason}`,
      failedTests: null,
      flags: [],
    };
  }

  const name = gateName(gate);
  const failed = report.tests.filter(({ status }) => status === "failed").map((test) => test.name);
  const before = baseline[name];
  const { missing, newlySkipped } = compareReports(before ?? [], report.tests);
  const lost = [
    { kind: "test-missing", names: missing, what: "ran on the base and no longer run" },
    { kind: "test-skipped", names: newlySkipped, what: "ran on the base and are now skipped" },
  ]
    .filter(({ names }) => names.length > 0)
    .map(({ kind, names, what }) => ({ kind, path: null, detail: `tests of ${name} that ${what}: ${named(names)}` }));

  const problems = [
    run.failure,
    failed.length > 0 ? `its report has failed tests: ${named(failed)}` : null,
    report.tests.every(({ status }) => status === "skipped") ? "its report shows no test that ran" : null,
    // Honest changes rename tests, so one that touches a test file is left to the verifier.
    ...(touchesTests ? [] : lost.map(({ detail }) => detail)),
  ].filter((problem) => problem !== null);

  const unmeasured = {
    kind: "no-baseline",
    path: null,
    detail: `${name} wrote no report on the base, so lost tests cannot be seen`,
  };
  const flags = [...(touchesTests ? lost : []), ...(before ? [] : [unmeasured])];
  return {
    failure: problems.join("; ") || null,
    failedTests: failed.length + missing.length + newlySkipped.length,
    flags: gate.holdout ? flags.map(({ kind }) => ({ kind, path: null, detail: HELD_OUT })) : flags,
  };
}
