import { advance, type Next } from "../../domain/plan/advance.ts";
import type { Job } from "../../domain/plan/jobs.ts";
import { type Message, type Reply, receive, refuse } from "../../domain/plan/messages.ts";
import type { Order, Plan } from "../../domain/plan/plan.ts";
import type { TaskCounts } from "../../domain/plan/record.ts";
import { taskTarget, taskWithLoop, termsOfLoop } from "../../domain/plan/terms.ts";
import type { LoopStatus } from "../../domain/record.ts";
import { readSettings } from "../../infra/settings.ts";
import { startChildLoop } from "../child-loop.ts";
import { type Host, redactorFor } from "../host.ts";
import { ignoreMissing } from "../ignore-missing.ts";
import { readSpend } from "../spend.ts";
import { isPullRequestClosed, readLoopFacts } from "./facts.ts";

export interface Advanced extends Next {
  reply?: Reply;
  status: LoopStatus;
  reason: string | null;
  counts: TaskCounts;
  /** Numbers the plan's own turns, as iterations are numbered. */
  turn: number;
  epoch: number;
  /** How many channels to tell that a question has been asked, or the plan has stopped. */
  notice: { event: "waiting" | "stopped"; channels: number } | null;
}

/**
 * The plan's rules run here, in a local activity, over the plan in the store. So its history holds no task, and a
 * release with other rules still replays it.
 */
export function planActivities(host: Host) {
  const { store } = host;

  return {
    /** Applies a message, once, and then moves the plan on. Safe to repeat. */
    async advancePlan(id: string, busy: Job[], once: string, message: Message | null): Promise<Advanced> {
      const received =
        message &&
        (await store.plans.change(id, once, (plan, earlier) => ({ reply: earlier ?? take(host, plan, message) })));
      const now = Date.now();
      // After the message, which may have changed the budget.
      const [loops, spend, { epoch }, pullRequestClosed] = await Promise.all([
        readLoopFacts(store, id),
        readSpend(host, id, 0),
        store.loops.position(id),
        busy.length === 0 && isPullRequestClosed(host, id, now),
      ]);
      const { plan, next } = await store.plans.change(id, once, (plan) => ({
        reply: undefined,
        next: advance(plan, { now, loops, spend, busy, pullRequestClosed }),
      }));
      await carryOutOrders(host, plan);

      const { status, reason, count } = plan.progress;
      const counts: TaskCounts = {};
      for (const task of plan.tasks) counts[task.status] = (counts[task.status] ?? 0) + 1;
      const news = [plan.news, ...(received ? [received.plan.news] : [])];
      return {
        ...next,
        reply: received?.reply,
        status,
        reason,
        counts,
        turn: count.turns + 1,
        epoch,
        notice: noticeOf(host, news),
      };
    },
  };
}

export type PlanActivities = ReturnType<typeof planActivities>;

function take(host: Host, plan: Plan, message: Message): Reply {
  const redactor = redactorFor(host, plan.terms.devbox, plan.terms.maker);
  const leaks = "payload" in message && redactor.finds(JSON.stringify(message.payload ?? null));
  return leaks
    ? refuse(plan, message, "It holds the value of a key. Take it out.")
    : receive(plan, message, Date.now());
}

function noticeOf({ home }: Host, news: Plan["news"][]): Advanced["notice"] {
  const statuses = news.flatMap(({ events }) => events).filter((event) => event.type === "status");
  const asked = news.some(({ questions }) => questions.length > 0);
  const needsOwner =
    asked || statuses.some(({ status, reason }) => status === "paused" && reason?.includes("maxCostUsdTotal"));
  const event = statuses.some(({ status }) => status === "stopped") ? "stopped" : needsOwner && "waiting";
  return event ? { event, channels: readSettings(home).notify.length } : null;
}

async function carryOutOrders(host: Host, plan: Plan): Promise<void> {
  const { orders } = plan.progress;
  if (orders.length === 0) return;
  // A loop must not outlive, after a power cut, the plan's knowledge of it.
  await host.store.sync();
  const loopIds = [...new Set(orders.map(({ loopId }) => loopId))];
  await Promise.all(
    loopIds.map(async (loopId) => {
      for (const order of orders) if (order.loopId === loopId) await carryOut(host, plan, order);
    }),
  );
  await host.store.plans.change(plan.id, "", ({ progress }) => {
    progress.orders = progress.orders.slice(orders.length);
    return {};
  });
}

async function carryOut(host: Host, plan: Plan, { loopId, do: what }: Order): Promise<void> {
  const signal = (name: string, ...args: unknown[]) =>
    host.temporal.workflow
      .getHandle(loopId)
      .signal(name, ...args)
      // It has ended meanwhile, which the plan hears of anyway.
      .catch(ignoreMissing);

  if (what === "start") {
    const terms = termsOfLoop(plan, loopId);
    if (terms) await startChildLoop(host, loopId, terms, plan.settings.searchable);
  } else if (what === "steer") {
    const task = taskWithLoop(plan, loopId);
    if (task) await signal("steer", { ...taskTarget(plan, task), sender: plan.id });
  } else if (what === "pause now") await signal("pause", { now: true });
  else await signal(what);
}
