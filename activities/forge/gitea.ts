import { type Comment, type Forge, inPath } from "./forge.ts";
import { type IssueShape, type PullShape, pullsFrom, reviewRequest, toIssue, toPull } from "./github-shapes.ts";
import { allPages, Refusal, restClient } from "./http.ts";
import type { Site } from "./sites.ts";

/** A draft is a pull request whose title starts with one of these, unless the server has set others. */
const DRAFT_PREFIX = /^(?:wip:|\[wip\])\s*/i;
const titled = (title: string, draft: boolean) => `${draft ? "WIP: " : ""}${title.replace(DRAFT_PREFIX, "")}`;

/** Gitea, and Forgejo, which keeps its API. */
export function giteaForge(site: Site, path: string, signal: AbortSignal | undefined): Forge {
  const call = restClient(site, signal);
  const repo = `/repos/${path}`;
  const list = (query: string) => call<PullShape[]>("GET", `${repo}/pulls?limit=50&${query}`);

  return {
    site,
    path,
    compareUrl: (base, head) => `${site.web}/${path}/compare/${inPath(base)}...${inPath(head)}`,
    async pulls(head, state) {
      // The list has no filter by branch.
      const open = pullsFrom(head, await allPages((page) => list(`state=open&sort=oldest&page=${page}`)));
      if (open.length > 0 || state === "open") return open;
      return pullsFrom(head, await list("state=closed&sort=recentupdate"));
    },
    create: async ({ draft, title, ...rest }) =>
      toPull(await call("POST", `${repo}/pulls`, { ...rest, title: titled(title, draft) })),
    setBody: ({ number }, body) => call("PATCH", `${repo}/pulls/${number}`, { body }),
    setDraft: ({ number, title }, draft) => call("PATCH", `${repo}/pulls/${number}`, { title: titled(title, draft) }),
    async addLabels({ number }, labels) {
      const has = await call<{ name: string }[]>("POST", `${repo}/issues/${number}/labels`, { labels });
      // An unknown name is passed over in silence.
      const unknown = labels.filter((label) => !has.some(({ name }) => name === label));
      if (unknown.length > 0) throw new Refusal(`The repository has no label ${unknown.join(", ")}. Create it there.`);
    },
    addReviewers: ({ number }, names) =>
      call("POST", `${repo}/pulls/${number}/requested_reviewers`, reviewRequest(names)),
    async ownComments({ number }) {
      const me = await call<{ id: number }>("GET", "/user");
      const all = await call<(Comment & { user: { id: number } })[]>("GET", `${repo}/issues/${number}/comments`);
      return all.filter(({ user }) => user.id === me.id);
    },
    comment: ({ number }, body, id) =>
      id === undefined
        ? call("POST", `${repo}/issues/${number}/comments`, { body })
        : call("PATCH", `${repo}/issues/comments/${id}`, { body }),
    issue: async (number) => toIssue(await call<IssueShape>("GET", `${repo}/issues/${number}`)),
  };
}
