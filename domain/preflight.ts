import { isCommandGate, type LoopSpec, type Terms } from "./spec.ts";

/** What a worker needs in order to say whether a loop can run. The goal stays out of Temporal's history. */
export interface PreflightRequest
  extends Pick<LoopSpec, "repo" | "base" | "branch" | "issue" | "maker" | "verifier" | "devbox"> {
  credentialsFrom?: string;
  /** The names under which held-out files will appear in a grader. */
  holdoutNames: string[];
}

export function holdoutNames({ gates }: Pick<LoopSpec, "gates">): string[] {
  return gates.filter(isCommandGate).flatMap(({ holdout }) => holdout?.split("/").at(-1) ?? []);
}

/** What readiness needs to know that only a worker can find out. */
export interface Traits {
  hasInstructions: boolean;
  /** The verifier is another model than the maker, or another command. */
  otherVerifier: boolean;
}

const NO_AGENT = { engine: "command", command: "true" } as const;

/** For checks in which no agent runs, and which therefore need no key and no agent CLI. */
export const NO_AGENTS = { maker: NO_AGENT, verifier: NO_AGENT };

export type PreflightResult =
  | {
      ok: true;
      chosen: Pick<Terms, "base" | "baseSha" | "startSha" | "foundBranch" | "maker" | "verifier">;
      issue?: { title: string; body: string };
      traits: Traits;
      notices: string[];
    }
  | { ok: false; problem: string };
