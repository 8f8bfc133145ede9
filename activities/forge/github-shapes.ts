// Gitea and Forgejo took these shapes from GitHub's API.
import type { Issue, Pull } from "./forge.ts";

interface Side {
  ref: string;
  sha: string;
  repo: { id: number } | null;
}

export interface PullShape {
  number: number;
  html_url: string;
  state: string;
  title: string;
  body: string | null;
  draft?: boolean;
  head: Side;
  base: Side;
}

export interface IssueShape {
  title: string;
  body?: string | null;
  state: string;
  pull_request?: unknown;
}

export function toPull({ number, html_url: url, state, title, body, draft = false, head, base }: PullShape): Pull {
  return { number, url, open: state !== "closed", base: base.ref, sha: head.sha, title, body: body ?? "", draft };
}

/** A list may hold other branches' pull requests, and those of forks with a branch of the same name. */
export function pullsFrom(branch: string, listed: PullShape[]): Pull[] {
  return listed.filter(({ head, base }) => head.ref === branch && head.repo?.id === base.repo?.id).map(toPull);
}

export function toIssue({ title, body, state, pull_request: pull }: IssueShape): Issue {
  return { title, body: body ?? "", open: state !== "closed", isPull: Boolean(pull) };
}

export function reviewRequest(names: string[]): { reviewers: string[]; team_reviewers: string[] } {
  return {
    reviewers: names.filter((name) => !name.includes("/")),
    team_reviewers: names.flatMap((name) => name.split("/").slice(1)),
  };
}
