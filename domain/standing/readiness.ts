import type { Traits } from "../preflight.ts";
import { isCommandGate, type LoopSpec } from "../spec.ts";
import { AUTONOMY_LEVELS, type Autonomy, type Readiness, type ReadinessSignal } from "./record.ts";

export const NEEDED_SCORE: Record<Autonomy, number> = { report: 38, assisted: 58, unattended: 78 };
const BUDGETS = ["maxCostUsdDaily", "maxCostUsdTotal"];

interface ReadinessFacts extends Traits, Pick<LoopSpec, "gates" | "policy"> {
  budgeted: string[];
  channels: number;
  /** Loops on this repository that stopped verified. */
  verifiedRuns: number;
}

export function readinessOf(facts: ReadinessFacts): Readiness {
  const { policy, verifiedRuns } = facts;
  const gates = facts.gates.filter(isCommandGate).filter(({ required }) => required);
  const unbudgeted = BUDGETS.filter((key) => !facts.budgeted.includes(key));
  const signal = (name: string, weight: number, share: number | boolean, step: string): ReadinessSignal => ({
    name,
    weight,
    points: Math.round(weight * Number(share)),
    step,
  });
  const tests = gates.some(({ kind }) => kind === "tests-pass" || kind === "eval-script");
  const guarded = policy.pinned.length + policy.denylist.length > 0 || gates.some(({ holdout }) => holdout);
  const reported = gates.some(({ report }) => report);

  const verifier = signal(
    "independent verifier",
    20,
    facts.otherVerifier,
    "Give `verifier` another model than `maker`.",
  );
  const budgets = signal(
    "budgets",
    16,
    1 - unbudgeted.length / BUDGETS.length,
    `Write ${(unbudgeted.length > 0 ? unbudgeted : BUDGETS).map((key) => `budget.${key}`).join(" and ")} in the file.`,
  );
  const runs = signal(
    "past runs",
    12,
    verifiedRuns && Math.min(1, (3 + verifiedRuns) / 6),
    "Have loops on this repository end verified, with `pawl run` or as `assisted`. Three earn all the points.",
  );
  const signals = [
    signal("gates", 22, tests || (gates.length > 0 && 0.5), "Add a required tests-pass or eval-script gate."),
    signal("test reports", 8, reported, "Give the test gate a JUnit `report`, so that a vanished test is noticed."),
    verifier,
    signal("policy", 10, guarded, "Pin the tests with policy.pinned, or list risky paths in policy.denylist."),
    budgets,
    signal("notice channel", 6, facts.channels > 0, "Add a `notify` channel to settings.yaml."),
    signal("agent instructions", 6, facts.hasInstructions, "Commit an AGENTS.md that says how to build and test."),
    runs,
  ];

  const score = signals.reduce((sum, { points }) => sum + points, 0);
  const short = (level: Autonomy) =>
    score < NEEDED_SCORE[level] ? [`Readiness is ${score}, and ${level} needs ${NEEDED_SCORE[level]}.`] : [];
  const obstacles = {
    report: [],
    assisted: short("assisted"),
    unattended: [
      ...short("unattended"),
      ...(facts.otherVerifier ? [] : ["There is no verifier of another model than the maker's."]),
      ...(unbudgeted.length > 0 ? [`The budgets are not explicit: ${unbudgeted.join(" and ")} must be written.`] : []),
      ...(verifiedRuns > 0 ? [] : ["The record has no verified runs on this repository."]),
    ],
  };
  const missing = ({ weight, points }: ReadinessSignal) => weight - points;
  const nextSteps = signals
    .filter(missing)
    .sort((one, other) => missing(other) - missing(one))
    .slice(0, 3)
    .map((each) => `${each.step} (+${missing(each)})`);
  const level = AUTONOMY_LEVELS.findLast((each) => obstacles[each].length === 0) ?? "report";
  return { score, level, signals, nextSteps, obstacles };
}
