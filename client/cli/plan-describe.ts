import { formatUsd } from "../../domain/money.ts";
import { inDependencyOrder, predecessors } from "../../domain/plan/graph.ts";
import type { PlanRecord, PlanStatus, PlanSummary, TaskRecord } from "../../domain/plan/record.ts";
import type { TaskSpec } from "../../domain/plan/task.ts";
import type { TaskStatus } from "../../domain/record.ts";
import { gateName } from "../../domain/spec.ts";
import { formatDuration, oneLine } from "../../domain/text.ts";
import { gateText } from "../words.ts";
import { bold, dim, indent, type Line, type Piece, styled, table } from "./terminal.ts";

/** Deeper tasks stay at this indent, and name what they follow. */
const MAX_DEPTH = 8;

const LOOKS = {
  pending: ["·", "dim"],
  in_progress: ["▸", "cyan"],
  done: ["✓", "green"],
  skipped: ["–", "yellow"],
  failed: ["✗", "red"],
  timed_out: ["✗", "red"],
} as const satisfies Record<TaskStatus, unknown>;

function statusOf(status: PlanStatus): Piece {
  const colour = ({ done: "green", failed: "red", cancelled: "red", running: "cyan" } as const)[status as "done"];
  return styled(colour ?? "yellow", status);
}

export function describePlanState(plan: PlanSummary): Line[] {
  return [
    [bold(plan.id), "  ", statusOf(plan.status), dim(`  ${formatUsd(plan.costUsd)}`)],
    ...table([
      [dim("Branch"), plan.branch],
      ...(plan.pullRequestUrl ? [[dim("Pull request"), plan.pullRequestUrl]] : []),
      ...(plan.reason?.split("\n") ?? []).map((line, at) => [dim(at === 0 ? "Reason" : ""), line]),
    ]),
  ];
}

export function describePlans(plans: PlanSummary[]): Line[] {
  if (plans.length === 0) return ["No plans. `pawl plan run FILE` starts one."];
  return table([
    ["ID", "STATE", "COST", "NAME"].map(dim),
    ...plans.map(({ id, status, costUsd, name }) => [id, statusOf(status), formatUsd(costUsd), oneLine(name, 60)]),
  ]);
}

export function describeProgress({ tasks, costUsd, terms }: PlanRecord): string {
  const counts = Object.keys(LOOKS).flatMap((status) => {
    const { length } = tasks.filter((task) => task.status === status);
    return length > 0 ? `${length} ${status.replace("_", " ")}` : [];
  });
  return [
    counts.join(", ") || "No tasks yet",
    `${formatUsd(costUsd)} of ${formatUsd(terms.budget.maxCostUsdTotal)}`,
  ].join(" · ");
}

export function describePlan(record: PlanRecord): Line[] {
  return [...describeGraph(record.tasks), dim(describeProgress(record)), "", ...describePlanState(record)];
}

/** A tree: each task hangs under the last of those that it waits for, and names the others. */
function describeGraph(tasks: TaskRecord[]): Line[] {
  const before = predecessors(tasks);
  const byId = new Map(tasks.map((task) => [task.id, task]));
  const place = new Map(inDependencyOrder(tasks).map((id, at) => [id, at]));
  const children = new Map<string | undefined, TaskRecord[]>();
  for (const task of tasks) {
    const parent = before
      .get(task.id)
      ?.toSorted((a, b) => (place.get(a) ?? 0) - (place.get(b) ?? 0))
      .at(-1);
    if (!children.get(parent)?.push(task)) children.set(parent, [task]);
  }
  const link = (id: string, other: string) =>
    byId.get(other)?.onFailure.includes(id)
      ? `${other} fails`
      : byId.get(other)?.onSuccess.includes(id)
        ? `${other} succeeds`
        : other;

  const rows: Piece[][] = [];
  const draw = (parent: string | undefined, prefix: string, depth: number) => {
    const own = children.get(parent) ?? [];
    for (const [at, { id, title, status, reason, costUsd, priority }] of own.entries()) {
      const last = at === own.length - 1;
      const [mark, colour] = LOOKS[status];
      const links = [...new Set(before.get(id))].map((other) => link(id, other));
      const after =
        links.length > 1 || links[0] !== parent || depth > MAX_DEPTH ? ` (after ${oneLine(links.join(", "), 60)})` : "";
      rows.push([
        `${prefix}${depth === 0 ? "" : last ? "└─" : "├─"}${mark} ${id}`,
        styled(colour, status),
        dim(`P${priority}`),
        formatUsd(costUsd),
        `${oneLine(title, 60)}${after}${reason ? `: ${oneLine(reason, 200)}` : ""}`,
      ]);
      draw(id, depth === 0 || depth >= MAX_DEPTH ? prefix : `${prefix}${last ? "  " : "│ "}`, depth + 1);
    }
  };
  draw(undefined, "", 0);
  return table(rows);
}

/** All that a person needs in order to approve it. */
export function describeTask(task: TaskSpec): Line[] {
  const { id, title, description, priority, role, estimateMs, dependsOn, gates, tags, deadline, requirements } = task;
  const facts = [
    `P${priority}`,
    role,
    estimateMs && `about ${formatDuration(estimateMs)}`,
    dependsOn.length > 0 && `after ${dependsOn.join(", ")}`,
    requirements.length > 0 && `serves ${requirements.join(", ")}`,
    deadline && `due ${deadline.slice(0, 10)}`,
    tags.length > 0 && `tags: ${tags.join(", ")}`,
  ];
  return [
    [bold(id), `  ${title}`, dim(`  ${facts.filter(Boolean).join(" · ")}`)],
    ...(description ? [indent(description, "    ")] : []),
    ...gates.map((gate) => dim(`    ${gateName(gate)}: ${gateText(gate)}`)),
  ];
}
