import type { Site } from "./sites.ts";

export interface Pull {
  number: number;
  url: string;
  open: boolean;
  base: string;
  /** The commit at its head. */
  sha: string;
  title: string;
  body: string;
  draft: boolean;
}

export interface NewPull {
  head: string;
  base: string;
  title: string;
  body: string;
  draft: boolean;
}

export interface Comment {
  id: number;
  body: string;
}

export interface Issue {
  title: string;
  body: string;
  open: boolean;
  /** Some forges serve pull requests as issues too. */
  isPull: boolean;
}

/** One repository on a service that has pull requests. Each call is tried once and may throw: see `withRetries`. */
export interface Forge {
  site: Site;
  /** Such as `owner/name`. */
  path: string;
  /** The page on which a person can open the pull request. */
  compareUrl(base: string, head: string): string;
  /** From this branch of this repository, never a fork's: the open ones, or the latest that are not. */
  pulls(head: string, state: "open" | "any"): Promise<Pull[]>;
  create(pull: NewPull): Promise<Pull>;
  setBody(pull: Pull, body: string): Promise<unknown>;
  setDraft(pull: Pull, draft: boolean): Promise<unknown>;
  /** Keeps the labels that it has. */
  addLabels(pull: Pull, labels: string[]): Promise<unknown>;
  /** Keeps the reviewers that it has. `org/name` is a team. */
  addReviewers(pull: Pull, reviewers: string[]): Promise<unknown>;
  /** Those that the token's account wrote. */
  ownComments(pull: Pull): Promise<Comment[]>;
  /** Adds a comment, or replaces the text of the comment `id`. */
  comment(pull: Pull, body: string, id?: number): Promise<unknown>;
  issue(number: number): Promise<Issue>;
  /** Those with all these labels, in GitHub's own form, pull requests among them. Only GitHub has it. */
  openIssues?(labels: string[]): Promise<unknown[]>;
}

/** A branch's name within a URL's path. */
export function inPath(branch: string): string {
  return branch.split("/").map(encodeURIComponent).join("/");
}
