import { formatUsd } from "../domain/money.ts";
import type { CostCaveats, Phase, TermsChange } from "../domain/record.ts";
import { type Agent, commandText, type Gate, gateName, isCommandGate } from "../domain/spec.ts";
import { oneLine } from "../domain/text.ts";
import type { ShownState } from "../domain/views.ts";

// How the terminal and the page both put things. The page bundles this, so it uses nothing of Node's.

const LIVE_STATES = ["waiting", "running", "parked", "paused"] as const;

export const STATES = [
  ...LIVE_STATES,
  ...(["verified", "budget_exhausted", "no_progress", "circuit_broken", "error", "user_cancelled"] as const),
] satisfies ShownState[];

export function isLive(state: ShownState): boolean {
  return LIVE_STATES.some((live) => live === state);
}

export const PHASE_TEXT: Record<Phase, string> = {
  launch: "starting the maker's box",
  make: "the maker is working",
  gates: "running the gates",
  verify: "the verifier is checking",
  replan: "replanning",
  plan: "planning",
  merge: "updating the plan's branch",
  publish: "opening the pull request",
};

/** What each answer to an escalated item does. */
export const ITEM_CHOICES = {
  approve: "Give it back to the standing loop, with three more attempts.",
  reject: "Dismiss it, until it changes.",
};

const CAVEAT_TEXT: Record<keyof CostCaveats, string> = {
  subscriptionUsd: "is the list-price equivalent of a subscription's use, not a bill",
  estimatedUsd: "is estimated, for calls that were cut off or reported no usage",
  unpricedUsd: "is at the high rate for a model with no known price",
};

export function caveatTexts(caveats?: CostCaveats): string[] {
  return Object.entries(caveats ?? {})
    .filter(([, usd]) => usd > 0)
    .map(([name, usd]) => `${formatUsd(usd)} ${CAVEAT_TEXT[name as keyof CostCaveats]}`);
}

export function agentText({ engine, model, command }: Agent): string {
  return command ? `command (${oneLine(commandText(command), 60)})` : [engine, model].filter(Boolean).join(" ");
}

/** What a gate runs or asserts. */
export function gateText(gate: Gate): string {
  return isCommandGate(gate) ? commandText(gate.command) : "assertion" in gate ? gate.assertion : "";
}

export function changeText({ field, before, after }: TermsChange): string {
  const show = (value: unknown) =>
    field === "gates" ? (value as Gate[]).map(gateName).join(", ") : JSON.stringify(value);
  return `${field} ${oneLine(show(before), 100)} → ${oneLine(show(after), 100)}`;
}
