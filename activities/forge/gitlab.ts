import type { Comment, Forge, Pull } from "./forge.ts";
import { allPages, Refusal, restClient } from "./http.ts";
import { withoutQuickActions } from "./inert.ts";
import type { Site } from "./sites.ts";

interface User {
  id: number;
}

interface Item {
  title: string;
  description: string | null;
  state: string;
}

interface MergeRequest extends Item {
  iid: number;
  web_url: string;
  sha: string;
  draft: boolean;
  source_branch: string;
  target_branch: string;
  source_project_id: number;
  target_project_id: number;
  reviewers: User[] | null;
}

/** A draft is a merge request whose title starts with one of these. */
const DRAFT_PREFIX = /^(?:\[draft\]|\(draft\)|draft:)\s*/i;
const titled = (title: string, draft: boolean) => `${draft ? "Draft: " : ""}${title.replace(DRAFT_PREFIX, "")}`;

/** GitLab runs the quick actions in any text as the token's user, so no text is sent with one. */
export function gitLabForge(site: Site, path: string, signal: AbortSignal | undefined): Forge {
  const call = restClient(site, signal);
  const project = `/projects/${encodeURIComponent(path)}`;
  const requests = `${project}/merge_requests`;

  return {
    site,
    path,
    compareUrl(base, head) {
      const branches = { "merge_request[source_branch]": head, "merge_request[target_branch]": base };
      return `${site.web}/${path}/-/merge_requests/new?${new URLSearchParams(branches)}`;
    },
    async pulls(head, state) {
      const query = { source_branch: head, state: state === "open" ? "opened" : "all", per_page: "100" };
      const listed = await call<MergeRequest[]>("GET", `${requests}?${new URLSearchParams(query)}`);
      return listed
        .filter((each) => each.source_branch === head && each.source_project_id === each.target_project_id)
        .map(toPull);
    },
    create: async ({ head, base, title, body, draft }) =>
      toPull(
        await call("POST", requests, {
          source_branch: head,
          target_branch: base,
          title: titled(title, draft),
          description: withoutQuickActions(body),
        }),
      ),
    setBody: ({ number }, body) => call("PUT", `${requests}/${number}`, { description: withoutQuickActions(body) }),
    setDraft: ({ number, title }, draft) => call("PUT", `${requests}/${number}`, { title: titled(title, draft) }),
    addLabels: ({ number }, labels) => call("PUT", `${requests}/${number}`, { add_labels: labels.join(",") }),
    async addReviewers({ number }, names) {
      const { reviewers } = await call<MergeRequest>("GET", `${requests}/${number}`);
      const ids = new Set(reviewers?.map(({ id }) => id));
      const unknown: string[] = [];
      for (const username of names) {
        const [user] = await call<User[]>("GET", `/users?${new URLSearchParams({ username })}`);
        if (user) ids.add(user.id);
        else unknown.push(username);
      }
      await call("PUT", `${requests}/${number}`, { reviewer_ids: [...ids] });
      if (unknown.length > 0) throw new Refusal(`GitLab has no user ${unknown.join(", ")}.`);
    },
    async ownComments({ number }) {
      const me = await call<User>("GET", "/user");
      const notes = await allPages((page) =>
        call<(Comment & { author: User })[]>("GET", `${requests}/${number}/notes?per_page=100&page=${page}`),
      );
      return notes.filter(({ author }) => author.id === me.id);
    },
    comment({ number }, text, id) {
      const notes = `${requests}/${number}/notes`;
      const note = { body: withoutQuickActions(text) };
      return id === undefined ? call("POST", notes, note) : call("PUT", `${notes}/${id}`, note);
    },
    async issue(number) {
      const { title, description, state } = await call<Item>("GET", `${project}/issues/${number}`);
      return { title, body: description ?? "", open: state === "opened", isPull: false };
    },
  };
}

function toPull({ iid, web_url: url, state, target_branch: base, sha, title, description, draft }: MergeRequest): Pull {
  const open = state === "opened" || state === "locked";
  return { number: iid, url, open, base, sha, title, body: description ?? "", draft };
}
