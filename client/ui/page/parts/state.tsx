import type { Children } from "./frames.tsx";

export type Tone = "good" | "bad" | "warn" | "busy" | "quiet";

const TONES: Record<Exclude<Tone, "quiet">, string[]> = {
  good: ["verified", "done", "pass", "active"],
  bad: ["red", "error", "failed", "fail", "timed_out", "budget_exhausted", "no_progress", "circuit_broken"],
  warn: ["waiting", "blocked", "halted", "parked", "escalated"],
  busy: ["running", "in_progress", "working"],
};

export function toneOf(state: string): Tone {
  return (Object.entries(TONES).find(([, states]) => states.includes(state))?.[0] as Tone | undefined) ?? "quiet";
}

/** A status, outcome or stop reason, in words. */
export function wordsOf(state: string): string {
  return sentence(state === "user_cancelled" ? "cancelled" : state.replace(/[_-]/g, " "));
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function State({ of }: { of: string }) {
  return <span class={`state ${toneOf(of)}`}>{wordsOf(of)}</span>;
}

export function Tag({ tone = "quiet", children }: Children & { tone?: Tone }) {
  return <span class={`tag ${tone}`}>{children}</span>;
}
