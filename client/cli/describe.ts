import { formatUsd } from "../../domain/money.ts";
import type {
  CostCaveats,
  DecisionRequest,
  GateResult,
  IterationRecord,
  LoopEvent,
  LoopRecord,
  LoopSummary,
  Outcome,
} from "../../domain/record.ts";
import { commandText, gateName, type Terms } from "../../domain/spec.ts";
import type { StandingItem } from "../../domain/standing/record.ts";
import { formatDuration, oneLine, plural } from "../../domain/text.ts";
import { agentText, caveatTexts, changeText, gateText, ITEM_CHOICES, PHASE_TEXT } from "../words.ts";
import { bold, dim, indent, type Line, type Piece, sinceText, styled, table } from "./terminal.ts";

const OUTPUT_LINES = 15;

const OUTCOME_COLOUR = { verified: "green", red: "red", error: "red", halted: "yellow", blocked: "yellow" } as const;

function outcomeOf(outcome: Outcome | null): Piece {
  return outcome ? styled(OUTCOME_COLOUR[outcome], outcome) : styled("cyan", "unfinished");
}

function stateOf({ status, stopReason }: Pick<LoopSummary, "status" | "stopReason">): Piece {
  if (stopReason) return styled(stopReason === "verified" ? "green" : "red", stopReason);
  return styled(status === "running" ? "cyan" : "yellow", status);
}

export function markOf({ passed, required }: Pick<GateResult, "passed" | "required">): Piece {
  return passed ? styled("green", "✓") : styled(required ? "red" : "yellow", "✗");
}

export function spendOf(costUsd: number, terms: Terms): string {
  return `${formatUsd(costUsd)} of ${formatUsd(terms.budget.maxCostUsdTotal)}`;
}

/** What a loop runs under. */
export function describeTerms(terms: Terms, { withAgents = true } = {}): Line[] {
  const { budget, devbox } = terms;
  const gates = terms.gates.map((gate) =>
    `${gateName(gate)}${gate.required ? "" : " (optional)"}  ${oneLine(gateText(gate), 200)}`.trimEnd(),
  );
  const dollars = `${formatUsd(budget.maxCostUsdPerIteration)} each, ${formatUsd(budget.maxCostUsdDaily)} a day`;
  return table([
    [dim("Goal"), oneLine(terms.goal, 200)],
    [dim("Repository"), `${terms.repo} (${terms.base} at ${terms.baseSha.slice(0, 7)})`],
    ...(withAgents ? [[dim("Agents"), `${agentText(terms.maker)} makes, ${agentText(terms.verifier)} verifies`]] : []),
    [dim("DevBox"), devbox.kind === "docker" ? `docker, ${devbox.image}` : "local"],
    ...(["install", "setup"] as const).flatMap((stage) =>
      devbox[stage] ? [["", `${stage}  ${oneLine(commandText(devbox[stage]), 200)}`]] : [],
    ),
    ...gates.map((gate, at) => [dim(at === 0 ? "Gates" : ""), gate]),
    [
      dim("Budget"),
      `${plural(budget.maxIterations, "iteration")} of at most ${formatDuration(budget.wallClockMsPerIteration)}; ${dollars}, ${formatUsd(budget.maxCostUsdTotal)} in all`,
    ],
  ]);
}

function describeCaveats(caveats?: CostCaveats): Piece[][] {
  return caveatTexts(caveats).map((text, at) => [dim(at === 0 ? "Cost" : ""), text]);
}

/** Where a loop stands: the branch, the commit and the reason. */
export function describeState(loop: LoopSummary & { costCaveats?: CostCaveats }): Line[] {
  return [
    [bold(loop.id), "  ", stateOf(loop), dim(`  ${plural(loop.iteration, "iteration")}, ${formatUsd(loop.costUsd)}`)],
    ...table([
      [dim("Branch"), loop.branch],
      [dim("Commit"), loop.sha ?? "none yet"],
      ...(loop.pullRequestUrl ? [[dim("Pull request"), loop.pullRequestUrl]] : []),
      ...describeCaveats(loop.costCaveats),
      ...(loop.reason?.split("\n") ?? []).map((line, at) => [dim(at === 0 ? "Reason" : ""), line]),
    ]),
  ];
}

export function describeList(loops: LoopSummary[]): Line[] {
  if (loops.length === 0) return ["No loops. `pawl run` starts one."];
  return table([
    ["ID", "STATE", "ITERATION", "COST", "UPDATED", "NAME"].map(dim),
    ...loops.map((loop) => [
      loop.id,
      stateOf(loop),
      String(loop.iteration),
      formatUsd(loop.costUsd),
      `${sinceText(Date.parse(loop.updatedAt))} ago`,
      oneLine(loop.name, 60),
    ]),
  ]);
}

export function describeIterations({ iterations }: LoopRecord): Line[] {
  return table(
    iterations.map(({ n, outcome, costUsd, sha, repeat, reason }) => [
      String(n),
      outcomeOf(outcome),
      formatUsd(costUsd),
      dim(sha?.slice(0, 7) ?? ""),
      oneLine(`${repeat ? "(repeat) " : ""}${reason ?? ""}`, 120),
    ]),
  );
}

export function describeIteration(iteration: IterationRecord): Line[] {
  const { n, outcome, reason, gates, tamper, flags, verdict, replan, files, fileCount } = iteration;
  const more = fileCount > files.length ? [`  and ${fileCount - files.length} more files`] : [];
  return [
    [bold(`Iteration ${n}`), "  ", outcomeOf(outcome)],
    ...(reason ? [indent(reason, "  ")] : []),
    ...files.map(
      ({ path, status, added, removed }): Line => [
        `  ${status[0]?.toUpperCase()} ${oneLine(path, 200)}`,
        dim(added === null ? "  binary" : `  +${added} -${removed}`),
        tamper.includes(path) ? styled("yellow", "  tamper set") : "",
      ],
    ),
    ...more,
    ...gates.flatMap(describeGate),
    ...flags.map(
      ({ kind, path, detail }): Line => [
        styled("yellow", `  ! ${kind}`),
        ` ${oneLine(`${path ?? ""} ${detail}`, 400)}`,
      ],
    ),
    ...(verdict?.notes ? [indent(`Verifier: ${verdict.notes}`, "  ")] : []),
    ...(replan ? [indent(`Revised approach: ${replan.approach}`, "  ")] : []),
  ];
}

function describeGate(gate: GateResult): Line[] {
  const evidence = gate.evidence && `${gate.evidence}${gate.fileLine ? ` (${gate.fileLine})` : ""}`;
  return [
    [
      "  ",
      markOf(gate),
      ` ${gateName(gate)}`,
      dim(gate.heldOut ? " (held out)" : ""),
      gate.reason ? `: ${gate.reason}` : "",
    ],
    ...gate.resolved.map((line) => dim(indent(`runs ${line}`, "      "))),
    ...(evidence ? [indent(evidence, "      ")] : []),
    ...(gate.passed ? [] : describeOutput(gate.output)),
  ];
}

/** The end of a command's output. */
export function describeOutput(output: string, lines = OUTPUT_LINES): Line[] {
  const end = output.trimEnd().split("\n").slice(-lines).join("\n");
  return end ? [dim(indent(end, "      │ "))] : [];
}

export function describeRequest(
  loop: LoopSummary,
  request: DecisionRequest,
  diffLines: number,
  askedHere = false,
): Line[] {
  const diff = request.diff ? request.diff.trimEnd().split("\n") : [];
  const cut = diff.length > diffLines ? [dim(`  ${diff.length - diffLines} more lines: pawl inbox ${loop.id}`)] : [];
  return [
    [
      bold(loop.id),
      styled("yellow", `  waits for you (${request.kind})`),
      dim(`  iteration ${request.n}, ${formatUsd(loop.costUsd)} so far`),
    ],
    indent(request.summary, "  "),
    ...describeDiff(diff.slice(0, diffLines)).map((line) => ["    ", line]),
    ...cut,
    ...describeChoices(request.choices, askedHere ? undefined : [loop.id, request.id]),
  ];
}

/** What each answer does and, given whom and what it answers, its command. */
function describeChoices(choices: DecisionRequest["choices"], to?: [id: string, request: string]): Line[] {
  return (["approve", "reject"] as const).flatMap((choice): Line[] => [
    [bold(`  ${choice}`), `: ${choices[choice]}`],
    ...(to ? [dim(`    ${commandText(["pawl", "decide", to[0], choice, "--request", to[1]])}`)] : []),
  ]);
}

export function describeEscalated(standing: LoopSummary, { key, goal, reason, url, attempts }: StandingItem): Line[] {
  const last = attempts.at(-1);
  return [
    [bold(standing.id), styled("yellow", "  waits for you (escalated)"), dim(`  ${oneLine(key, 200)}`)],
    `  ${oneLine(goal, 400)}`,
    `  ${oneLine(reason ?? "", 600)}`,
    ...(url ? [dim(`  ${oneLine(url, 400)}`)] : []),
    ...(last ? [dim(`  Its last attempt: pawl show ${last.loopId}`)] : []),
    ...describeChoices(ITEM_CHOICES, [standing.id, key]),
  ];
}

export function describeDiff(lines: string[]): Piece[] {
  return lines.map((line) => {
    if (line.startsWith("diff ")) return bold(line);
    const colour = ({ "+": "green", "-": "red", "@": "cyan" } as const)[line.charAt(0)];
    return colour ? styled(colour, line) : line;
  });
}

export function describeEvent(event: LoopEvent): Piece[] {
  switch (event.type) {
    case "status":
      return [stateOf(event), event.reason ? `: ${oneLine(event.reason, 300)}` : ""];
    case "phase":
      return [dim(PHASE_TEXT[event.phase])];
    case "progress":
      return [dim(event.message)];
    case "gate":
      return [
        markOf(event),
        ` ${event.gate}`,
        event.reason ? `: ${oneLine(event.reason, 300)}` : "",
        dim(`  ${formatDuration(event.durationMs)}`),
      ];
    case "iteration_ended":
      return [outcomeOf(event.outcome), event.repeat ? " (repeat)" : "", `: ${oneLine(event.reason, 300)}`];
    case "controller":
      return [oneLine(event.message, 500)];
    case "decision":
      return [`The owner chose to ${event.decision}${event.note ? `: ${oneLine(event.note, 300)}` : "."}`];
    case "edit": {
      const what = [...event.changes.map(changeText), ...(event.note ? [`note: ${oneLine(event.note, 200)}`] : [])];
      const detail = {
        pending: "",
        applied: `: ${what.join("; ") || "no change"}`,
        rejected: `: ${oneLine(event.problem ?? "", 300)}`,
      };
      return [`Edit by ${oneLine(event.sender, 80)} ${event.state}${detail[event.state]}`];
    }
    case "task":
      return [bold(event.task), ` ${event.status}`, event.reason ? `: ${oneLine(event.reason, 300)}` : ""];
    case "notice":
      return [styled("yellow", "Note: "), event.message];
  }
}

export function describeTimeline({ timeline }: LoopRecord): Line[] {
  return timeline.map((event) => [
    dim(`${event.at.slice(0, 19).replace("T", " ")}  ${String(event.n || "").padStart(3)}  `),
    ...describeEvent(event),
  ]);
}
