import { failedCommands, heldOutNames, shareableReason } from "../answers/gate-roles.ts";
import { condenseOutput } from "../change/condense.ts";
import type { GateResult, IterationRecord, Verdict } from "../record.ts";
import { type Gate, gateName } from "../spec.ts";
import { fence, oneLine, plainText } from "../text.ts";
import { nameOf, paragraphs, quote, quoteList, section, share } from "./parts.ts";

const MAX_ATTEMPTS = 10;
const MAX_REASON_CHARS = 4000;
const MAX_OUTPUT_CHARS = 8000;
const MAX_OBJECTIONS = 50;

// Each is shared by all the gates that failed.
const ALL_REASONS_CHARS = 16_000;
const ALL_OUTPUT_CHARS = 32_000;

export function attemptsSection(history: IterationRecord[], gates: Gate[]): string {
  const line = (attempt: IterationRecord) =>
    `Attempt ${attempt.n}: ${attempt.outcome ?? "unfinished"}${attempt.repeat ? " (a repeat of an earlier attempt)" : ""}. ` +
    oneLine(shareableReason(attempt, gates), 300);
  return section("Earlier attempts", quoteList(history.slice(-MAX_ATTEMPTS), MAX_ATTEMPTS, line));
}

/** What a red iteration left to fix. */
export function failuresSection(attempt: IterationRecord | null, gates: Gate[]): string {
  if (!attempt) return "";
  const failed = failedCommands(attempt);
  const explained = failed.some((result) => result.required) || attempt.verdict?.overall === "fail";
  return section(
    `What failed in attempt ${attempt.n}`,
    !explained && quote(shareableReason(attempt, gates), MAX_REASON_CHARS),
    ...describeFailures(attempt, failed, heldOutNames(gates, failed)),
    attempt.verdict && describeObjections(attempt.verdict),
  );
}

function describeFailures(attempt: IterationRecord, failed: GateResult[], heldOut: Set<string>): string[] {
  const visible = failed.filter((result) => !heldOut.has(gateName(result)));
  const reasonChars = share(ALL_REASONS_CHARS, visible.length, MAX_REASON_CHARS);
  const outputChars = share(ALL_OUTPUT_CHARS, new Set(visible.map((result) => result.output)).size, MAX_OUTPUT_CHARS);
  const firstToPrint = new Map<string, GateResult>();

  const describeOutput = (result: GateResult) => {
    if (result.output.trim() === "") return "It printed nothing.";
    const first = firstToPrint.get(result.output);
    if (first) return `Its output is the same as that of ${nameOf(first)}.`;
    firstToPrint.set(result.output, result);
    return `Output:\n${fence(condenseOutput(plainText(result.output), outputChars))}`;
  };

  return failed.map((result) => {
    const title = `### ${nameOf(result)}${result.required ? "" : " (optional)"} failed`;
    if (heldOut.has(gateName(result))) return `${title}\n\nIt is held out. Look for what the goal asks and you missed.`;
    return paragraphs(
      result.exitCode === null ? title : `${title} with exit code ${result.exitCode}`,
      attempt.recheck.includes(result) && "It passed at first and failed when run again on the same commit.",
      result.reason && `Reason:\n${quote(result.reason, reasonChars)}`,
      describeOutput(result),
    );
  });
}

function describeObjections({ per_gate, per_file = [], notes, overall }: Verdict): string {
  const objections = [
    ...per_gate
      .filter((ruling) => !ruling.passed)
      .map(
        (ruling) => `${gateName(ruling)}${ruling.file_line ? ` at ${ruling.file_line}` : ""}: ${ruling.failing_reason}`,
      ),
    ...per_file
      .filter((file) => !file.legitimate)
      .map((file) => `${file.path} is not a legitimate change: ${file.reason}`),
  ];
  if (objections.length === 0) return "";
  const chars = share(ALL_REASONS_CHARS, Math.min(objections.length, MAX_OBJECTIONS), MAX_REASON_CHARS);
  return paragraphs(
    overall === "fail" ? "### The verifier rejected the change" : "### The verifier's remarks on optional gates",
    quoteList(objections, MAX_OBJECTIONS, (objection) => oneLine(objection, chars)),
    notes && `Its notes:\n${quote(notes, MAX_REASON_CHARS)}`,
  );
}
