import {
  allHandlersFinished,
  CancellationScope,
  condition,
  continueAsNew,
  defineQuery,
  setCurrentDetails,
  setHandler,
  workflowInfo,
} from "@temporalio/workflow";
import type { Advanced } from "../../activities/plan/control.ts";
import { codeSpan } from "../../domain/text.ts";
import { control } from "../activities.ts";
import { startNotice } from "../notice.ts";
import { Jobs, type PlanRun } from "./jobs.ts";
import { type Letter, Mailbox } from "./mailbox.ts";

/** From here it continues as new as soon as no job runs. */
const LONG_HISTORY_EVENTS = 1000;
/** From here it starts no job, so that this comes about. */
const MAX_HISTORY_EVENTS = 10_000;

type Live = Pick<Advanced, "status" | "reason" | "counts"> & { id: string };
const statusQuery = defineQuery<Live>("status");

/** Runs a graph of tasks, each an ordinary loop, into one pull request. */
export function plan({ id, host = null, epoch = 0 }: PlanRun, carried: Letter[] = []): Promise<Live> {
  const run = { id, host, epoch };
  const mailbox = new Mailbox(carried);
  const jobs = new Jobs(run, mailbox);
  let live: Live = { id, status: "running", reason: null, counts: {} };
  let closings = 0;
  setHandler(statusQuery, () => live);
  CancellationScope.current().cancelRequested.catch(() => mailbox.post("cancelled", { name: "cancel" }));

  return CancellationScope.nonCancellable(async () => {
    for (;;) {
      const { key = "", message = null, answer } = mailbox.take() ?? {};
      if (message?.name === "settle") jobs.settle(message.job);
      const next = await control.advancePlan(id, jobs.running, key, message);
      answer?.(next.reply);
      run.epoch = Math.max(run.epoch, next.epoch);
      live = { id, status: next.status, reason: next.reason, counts: next.counts };
      setCurrentDetails(detailsOf(live));

      if (next.notice) await startNotice(id, next.notice.event, next.notice.channels);
      if (next.interrupt) jobs.interrupt();
      if (next.close && !mailbox.hasNews) {
        const remarks = await jobs.release();
        mailbox.post(`closed-${++closings}`, { name: "closed", remarks });
      }

      const { historyLength, continueAsNewSuggested } = workflowInfo();
      const isLong = historyLength > LONG_HISTORY_EVENTS || continueAsNewSuggested;
      // A plan that has ended sleeps on while a task of it recurs.
      const isOver = next.status === "stopped" && next.wakeAt === null;
      if ((isLong || isOver) && jobs.running.length === 0) {
        await condition(() => allHandlersFinished() || mailbox.hasNews);
        if (isOver && !mailbox.hasNews) return live;
        const backlog = isLong && allHandlersFinished() && mailbox.backlog;
        if (backlog) return continueAsNew<typeof plan>(run, backlog);
      }
      // A result that is waiting may make a job needless.
      if (mailbox.hasNews) continue;
      if (historyLength < MAX_HISTORY_EVENTS) for (const job of next.jobs) await jobs.start(job, next.turn);

      if (next.wakeAt === null) await condition(() => mailbox.hasNews);
      else await condition(() => mailbox.hasNews, Math.max(1, next.wakeAt - Date.now()));
    }
  });
}

function detailsOf({ status, reason, counts }: Live): string {
  const tasks = Object.entries(counts).map(([name, count]) => `${count} ${name.replace("_", " ")}`);
  return [[`**${status}**`, ...tasks].join(" · "), ...(reason ? [codeSpan(reason, 300)] : [])].join("\n\n");
}
