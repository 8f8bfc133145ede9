import { inPath } from "./forge.ts";
import type { IssueShape, PullShape } from "./github-shapes.ts";
import { Refusal } from "./http.ts";
import type { Site } from "./sites.ts";
import { type Check, readerOf, type Watch } from "./watch.ts";

interface Status {
  context: string;
  description?: string | null;
  /** GitHub's name, and Gitea's. */
  state?: string;
  status?: string;
}

interface CheckRun {
  name: string;
  conclusion: string | null;
  output?: { title?: string | null; summary?: string | null };
}

interface Remark {
  id: number;
  user: { login: string } | null;
  body: string | null;
  /** Of a review. */
  state?: string;
  submitted_at?: string;
  dismissed?: boolean;
  comments_count?: number;
  /** Of a comment on a line. */
  created_at?: string;
  path?: string;
  resolver?: object | null;
}

function stateOf(said = ""): Check["state"] {
  if (["failure", "error", "timed_out"].includes(said)) return "red";
  return said === "pending" || said === "cancelled" ? said : "fine";
}

/** Gitea and Forgejo differ so little here that it serves them too. */
export function gitHubWatch(site: Site, path: string, signal: AbortSignal | undefined): Watch {
  const isGitHub = site.name === "GitHub";
  const { get, pages } = readerOf(site, `/repos/${path}`, isGitHub ? "per_page=100" : "limit=50", signal);

  async function lineComments(number: number, reviews: Remark[]): Promise<Remark[]> {
    if (isGitHub) return pages(`/pulls/${number}/comments`);
    const comments: Remark[] = [];
    for (const { id } of reviews.filter(({ comments_count: count }) => count)) {
      comments.push(...(await get<Remark[]>(`/pulls/${number}/reviews/${id}/comments`)));
    }
    return comments;
  }

  const needsAdmin = (): never => {
    throw new Refusal(`${site.name} tells who may write only to a token of one of the repository's administrators.`);
  };

  return {
    async openPulls() {
      const pulls = await pages<PullShape & { title: string; updated_at: string }>("/pulls", "state=open&");
      return pulls
        .filter(({ head, base }) => head.repo && head.repo.id === base.repo?.id)
        .map(({ number, title, html_url: url, head, base, updated_at: updated }) => ({
          number,
          title,
          url,
          branch: head.ref,
          base: base.ref,
          sha: head.sha,
          updatedAt: Date.parse(updated),
        }));
    },

    async openIssues() {
      const query = `state=open&${isGitHub ? "" : "type=issues&"}`;
      const issues = await pages<IssueShape & { number: number; html_url: string }>("/issues", query);
      return issues
        .filter(({ pull_request: pull }) => !pull)
        .map(({ number, title, body, html_url: url }) => ({ number, title, body: body ?? "", url }));
    },

    async checks(sha) {
      const statuses = await pages<Status>(`/commits/${sha}/status`, "", "statuses");
      const runs = isGitHub ? await pages<CheckRun>(`/commits/${sha}/check-runs`, "", "check_runs") : [];
      return [
        ...statuses.map(({ context, description, state, status }) => ({
          name: context,
          detail: description ?? "",
          state: stateOf(state ?? status),
        })),
        ...runs.map(({ name, conclusion, output }) => ({
          name,
          detail: [output?.title, output?.summary].filter(Boolean).join(": "),
          state: stateOf(conclusion ?? "pending"),
        })),
      ];
    },

    /** An approval's own text asks for nothing, and a review that is not submitted is private. */
    async reviewComments(number) {
      const all = await pages<Remark>(`/pulls/${number}/reviews`);
      const reviews = all.filter(({ state, dismissed }) => state !== "PENDING" && state !== "DISMISSED" && !dismissed);
      const remarks = [
        ...reviews.filter(({ state }) => state !== "APPROVED"),
        ...(await lineComments(number, reviews)),
      ];
      return remarks.flatMap(({ user, body, path, resolver, created_at: created, submitted_at: submitted }) =>
        user && body?.trim() && !resolver
          ? { author: user.login, authorId: user.login, at: Date.parse(submitted ?? created ?? ""), path, body }
          : [],
      );
    },

    async mayWrite(login) {
      const denied = { 404: () => ({ permission: "none" }), ...(isGitHub ? {} : { 403: needsAdmin }) };
      const { permission } = await get<{ permission: string }>(`/collaborators/${inPath(login)}/permission`, denied);
      return ["write", "admin", "owner"].includes(permission);
    },

    mergedAt: async (number) => (await get<{ merged_at: string | null }>(`/pulls/${number}`)).merged_at,
  };
}
