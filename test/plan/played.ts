import { advance } from "../../domain/plan/advance.ts";
import { parsePlan } from "../../domain/plan/file.ts";
import { receive } from "../../domain/plan/messages.ts";
import { newPlan } from "../../domain/plan/plan.ts";
import { readProposal } from "../../domain/plan/proposals.ts";
import { addTasks } from "../../domain/plan/tasks.ts";
import { termsOfLoop } from "../../domain/plan/terms.ts";
import { block } from "../support/pawl.ts";

export const HOUR = 3_600_000;
export const NOON = Date.parse("2030-01-01T12:00:00Z");

/** A plan under the real rules, with the test playing its loops and its jobs. */
export function planOf(tasks, file = {}, settings = {}) {
  const spec = parsePlan({
    goal: "All of it.",
    ...file,
    tasks: tasks.map((task) => ({ title: `Do ${task.id}`, ...task })),
  });
  const terms = {
    ...spec.loop,
    name: "p",
    base: "main",
    baseSha: "base",
    branch: "pawl/p",
    maker: { engine: "claude" },
  };
  const plan = newPlan("p", terms, { ...spec.options, context: [], holdouts: {}, ...settings });
  addTasks(plan, spec.tasks, "owner");
  const self = {
    plan,
    now: NOON,
    spent: 0,
    loops: {},
    task: (id) => plan.tasks.find(({ spec }) => spec.id === id),
    having: (status) => plan.tasks.filter((task) => task.status === status).map(({ spec }) => spec.id),
    terms: (id) => termsOfLoop(plan, self.task(id).loopId),
    step(facts = {}) {
      const total = { used: self.spent * 1e6, limit: plan.terms.budget.maxCostUsdTotal * 1e6 };
      const spend = { installation: null, shared: { total, today: { used: 0, limit: 1 } } };
      self.next = advance(plan, { now: self.now, loops: self.loops, spend, busy: [], ...facts });
      for (const { loopId, do: what } of plan.progress.orders.splice(0)) {
        if (what === "start" || what === "resume") self.loops[loopId] = { status: "running" };
        if (what === "cancel") delete self.loops[loopId];
      }
      return self;
    },
    send(name, payload) {
      const reply = receive(plan, { name, payload }, self.now);
      self.step();
      return reply;
    },
    settle(done) {
      receive(plan, { name: "settle", job: self.next.jobs[0], result: { done, said: "" } }, self.now);
      return self.step();
    },
    propose: (tasks) =>
      self.settle({ proposal: readProposal(plan, self.next.jobs[0].request, block("report_plan", { tasks })) }),
    end(id, passes = true) {
      const stopReason = passes ? "verified" : "no_progress";
      self.loops[self.task(id).loopId] = {
        status: "stopped",
        end: { stopReason, sha: id, reason: "Red.", diagnosis: "It was red." },
      };
      self.step();
      return passes ? self.settle({ head: id, merged: id }) : self;
    },
    /** Passes the judgement, publishes, and cleans up. */
    conclude() {
      const { judgement, head } = plan.progress;
      if (judgement)
        self.loops[judgement.loop.loopId] = { status: "stopped", end: { stopReason: "verified", sha: head } };
      self.step().settle({ head, published: "Published." });
      receive(plan, { name: "closed", remarks: [] }, self.now);
      return self.step();
    },
    after(hours, facts) {
      self.now += hours * HOUR;
      return self.step(facts);
    },
    /** Ends each task as it starts, and gives the order. */
    drain(failing = []) {
      const order = [];
      for (let [id] = self.having("in_progress"); id; [id] = self.having("in_progress")) {
        order.push(id);
        self.end(id, !failing.includes(id));
      }
      return order;
    },
  };
  return self.step();
}

export const named = (...ids) => ids.map((id) => ({ id }));
