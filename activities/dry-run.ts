import { mkdtemp, rm } from "node:fs/promises";
import { join } from "node:path";
import { type DryRun, dryRunId } from "../domain/dry-run.ts";
import { buildBrief } from "../domain/prompts/brief.ts";
import { gateName, isCommandGate, type Terms } from "../domain/spec.ts";
import { formatDuration } from "../domain/text.ts";
import type { HoldoutFile } from "../infra/store/grading.ts";
import { openStore } from "../infra/store/store.ts";
import { ruleOnReport } from "./gates/reports.ts";
import { runGates } from "./gates/run.ts";
import { type Machine, redactorFor } from "./host.ts";
import { UnapprovedInstall } from "./workspace/install-approval.ts";
import { StageError } from "./workspace/stages.ts";
import { Workspaces } from "./workspace/workspace.ts";

export interface DryRunInput {
  terms: Terms;
  holdouts: HoldoutFile[];
}

/** Runs the gates on the base as a loop's grader would, with a record that is thrown away. The snapshots stay, for the loop. */
export async function dryRun(
  machine: Machine,
  { terms, holdouts }: DryRunInput,
  onProgress: (message: string) => void,
  signal: AbortSignal,
): Promise<DryRun> {
  const loopId = dryRunId(process.pid);
  const redactor = redactorFor(machine, terms.devbox);
  const scratch = await mkdtemp(join(machine.home, "dry-run-"));
  const store = await openStore(scratch, {});
  const workspaces = new Workspaces({ ...machine, store });
  const change = { files: [], fileCount: 0 };
  const brief = buildBrief({
    terms,
    n: 1,
    spentUsd: 0,
    history: [],
    lastGraded: null,
    change,
    replan: null,
    notes: [],
  });
  const result: DryRun = { brief, failure: null, gates: [] };
  const gates = terms.gates.filter(isCommandGate);
  try {
    await store.loops.create(loopId, terms, holdouts);
    const { graders, maker, repository } = await workspaces.get(loopId, terms);
    await repository.mirror.setRefs(loopId, { head: null, work: null });
    const grading = { loopId, terms, store, graders, repository, signal, redactor, onProgress };
    await maker.open(grading);
    if (gates.length > 0) onProgress(`running the gates on ${repository.tips.head.slice(0, 7)}`);
    await runGates(grading, repository.tips.head, gates, {
      async onRun(gate, run) {
        onProgress(`${gateName(gate)} took ${formatDuration(run.durationMs)}`);
        const { kind, label, required } = gate;
        const { exitCode, output, durationMs } = run;
        const reason = ruleOnReport(gate, run, {}, false).failure;
        result.gates.push({ kind, label, required, passed: reason === null, reason, exitCode, output, durationMs });
      },
    });
  } catch (error) {
    if (error instanceof StageError) result.failure = { reason: error.message, output: error.result.output };
    else if (error instanceof UnapprovedInstall) {
      // The loop itself would ask, and carry on.
      const unrun = {
        passed: false,
        reason: `did not run: ${error.message}`,
        exitCode: null,
        output: "",
        durationMs: 0,
      };
      result.gates = gates.map(({ kind, label, required }) => ({ kind, label, required, ...unrun }));
    } else throw error;
  } finally {
    await workspaces.closeAll();
    await machine.kinds[terms.devbox.kind].destroyAll((id) => id === loopId);
    await store.close();
    await rm(scratch, { recursive: true, force: true });
  }
  return redactor.json(result);
}
