import { type JunitReport, parseJunit } from "../../domain/change/junit.ts";
import type { Flag } from "../../domain/record.ts";
import { type CommandGate, gateName } from "../../domain/spec.ts";
import type { HoldoutFile } from "../../infra/store/grading.ts";
import type { Box } from "../devbox/box.ts";
import { CheckoutError, inBox, untrackedPaths } from "../git/checkout.ts";
import type { Step } from "../steps/step.ts";
import { type CommandResult, runCommand } from "../workspace/command.ts";
import { StageError } from "../workspace/stages.ts";
import { undoDisturbance } from "./disturbance.ts";

const HOLDOUT_WRITERS = 8;

/** One command gate's run on one commit. */
export interface GateRun extends CommandResult {
  /** Null unless the gate names a report and got as far as running. */
  report: JunitReport | null;
  /** What had been changed in the grader when its turn came. */
  flags: Flag[];
}

type Grading = Pick<Step, "loopId" | "terms" | "store" | "repository" | "graders" | "signal" | "redactor">;

export interface RunOptions {
  /** Put back before each gate, in case the maker's code rewrote them in `setup` or an earlier gate. */
  guarded?: string[];
  /** Given what the gates left behind, untracked and not ignored. */
  onLitter?(paths: string[]): void;
  onRun?(gate: CommandGate, run: GateRun): Promise<void>;
}

/** Runs every gate on a commit, whatever the others did: the visible ones in one fresh grader, each held-out one in its own. */
export async function runGates(grading: Grading, sha: string, gates: CommandGate[], options: RunOptions = {}) {
  const runs = new Map<CommandGate, GateRun>();
  const record = async (gate: CommandGate, run: GateRun) => {
    runs.set(gate, run);
    await options.onRun?.(gate, run);
  };
  const visible = gates.filter((gate) => !gate.holdout);
  const groups = [visible, ...gates.filter((gate) => gate.holdout).map((gate) => [gate])];

  for (const group of groups.filter((some) => some.length > 0)) {
    try {
      await grading.graders.with("grader", sha, grading, async (box) => {
        for (const gate of group) {
          const untouched = gate === group[0] && !grading.terms.devbox.setup;
          const inspect = async () =>
            untouched ? [] : undoDisturbance(box, await grading.repository.tree(sha), options.guarded ?? []);
          await record(gate, await runGate(grading, box, gate, inspect));
        }
        if (group === visible && options.onLitter) options.onLitter(await untrackedPaths(box).catch(() => []));
      });
    } catch (error) {
      if (!(error instanceof StageError)) throw error;
      const run = { ...error.result, failure: `did not run: ${error.message}`, report: null, flags: [] };
      for (const gate of group) await record(gate, run);
    }
  }
  return (gate: CommandGate) => runs.get(gate) as GateRun;
}

async function runGate(
  grading: Grading,
  box: Box,
  gate: CommandGate,
  inspect: () => Promise<Flag[]>,
): Promise<GateRun> {
  let flags: Flag[];
  try {
    flags = await inspect();
    if (gate.holdout) {
      // The maker's code is about to run beside these files, and could post them where the maker can read them.
      box.leaveInternet();
      const id = grading.terms.holdouts[gateName(gate)] ?? "";
      await placeHoldout(box, await grading.store.grading.holdouts(grading.loopId, id));
    }
    // A report that is there before the gate runs was committed, or written by something else.
    if (gate.report) await inBox(box, ["rm", "-rf", "--", gate.report]);
  } catch (error) {
    if (!(error instanceof CheckoutError)) throw error;
    const output = grading.redactor.text(error.message);
    const failure = "did not run: the checkout was damaged before its turn";
    return { failure, exitCode: null, output, lines: 1, durationMs: 0, report: null, flags: [] };
  }
  const { signal, redactor } = grading;
  const item = grading.terms.parent?.item;
  const env = item ? { PAWL_ITEM: item } : undefined;
  const result = await runCommand(box, gate.command, { signal, redactor, env, timeoutMs: gate.timeoutMs });
  return { ...result, flags, report: gate.report ? await readReport(box, gate.report) : null };
}

async function placeHoldout(box: Box, files: HoldoutFile[]): Promise<void> {
  // Whatever the maker put under that name goes first, links included.
  await inBox(box, ["rm", "-rf", "--", ...new Set(files.map(({ path }) => `./${path.split("/")[0]}`))]);
  const queue = files.values();
  const writer = async () => {
    for (const { path, executable, content } of queue) {
      const args = [`./${path}`, executable ? "755" : "644"];
      await inBox(box, 'mkdir -p "$(dirname "$1")"; cat > "$1"; chmod "$2" "$1"', { args, stdin: content });
    }
  };
  await Promise.all(Array.from({ length: HOLDOUT_WRITERS }, writer));
}

async function readReport(box: Box, path: string): Promise<JunitReport> {
  try {
    const script = '[ -f "$1" ] || { echo "the gate did not write it" >&2; exit 1; }; cat -- "$1"';
    return parseJunit(await inBox(box, script, { args: [path] }));
  } catch (error) {
    if (!(error instanceof CheckoutError)) throw error;
    return { ok: false, reason: error.message };
  }
}
