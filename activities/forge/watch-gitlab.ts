import type { Site } from "./sites.ts";
import { type Check, readerOf, type Watch } from "./watch.ts";

/** The lowest access level that may push. */
const DEVELOPER = 30;

interface Listed {
  iid: number;
  title: string;
  description: string | null;
  web_url: string;
}

interface MergeRequest extends Listed {
  sha: string;
  source_branch: string;
  target_branch: string;
  source_project_id: number;
  target_project_id: number;
  updated_at: string;
}

/** A job of a pipeline, or what another service has reported. */
interface Status {
  id: number;
  name: string;
  status: string;
  allow_failure: boolean;
  description: string | null;
}

interface Note {
  /** Null outside a thread. */
  type: string | null;
  body: string;
  author: { id: number; username: string };
  created_at: string;
  system: boolean;
  resolved?: boolean;
  position?: { new_path?: string };
}

function stateOf({ status, allow_failure: optional }: Status): Check["state"] {
  if (optional || ["success", "skipped", "manual"].includes(status)) return "fine";
  if (status === "canceled") return "cancelled";
  return status === "failed" ? "red" : "pending";
}

export function gitLabWatch(site: Site, path: string, signal: AbortSignal | undefined): Watch {
  const { get, pages } = readerOf(site, `/projects/${encodeURIComponent(path)}`, "per_page=100", signal);

  return {
    async openPulls() {
      const requests = await pages<MergeRequest>("/merge_requests", "state=opened&");
      return requests
        .filter((each) => each.source_project_id === each.target_project_id)
        .map((each) => ({
          number: each.iid,
          title: each.title,
          url: each.web_url,
          branch: each.source_branch,
          base: each.target_branch,
          sha: each.sha,
          updatedAt: Date.parse(each.updated_at),
        }));
    },

    /** A confidential issue's text would end up in a merge request that everyone can read. */
    async openIssues() {
      const issues = await pages<Listed>("/issues", "state=opened&confidential=false&");
      return issues.map(({ iid, title, description, web_url: url }) => ({
        number: iid,
        title,
        body: description ?? "",
        url,
      }));
    },

    /** Every pipeline that has run on the commit is listed, so only the latest job of each name counts. */
    async checks(sha) {
      const statuses = await pages<Status>(`/repository/commits/${sha}/statuses`);
      const latest = new Map(statuses.sort((one, other) => one.id - other.id).map((each) => [each.name, each]));
      return [...latest.values()].map((each) => ({
        name: each.name,
        detail: each.description ?? "",
        state: stateOf(each),
      }));
    },

    /** Only threads are a review. Pawl's own report becomes one when somebody replies to it. */
    async reviewComments(number) {
      const notes = await pages<Note>(`/merge_requests/${number}/notes`);
      return notes
        .filter(({ type, system, resolved, body }) => type && !system && !resolved && !body.startsWith("<!-- pawl"))
        .map(({ author, created_at: created, position, body }) => ({
          author: author.username,
          authorId: `${author.id}`,
          at: Date.parse(created),
          path: position?.new_path,
          body,
        }));
    },

    async mayWrite(id) {
      const member = await get(`/members/all/${id}`, { 404: () => ({ access_level: 0 }) });
      return member.access_level >= DEVELOPER;
    },

    mergedAt: async (number) => (await get<{ merged_at: string | null }>(`/merge_requests/${number}`)).merged_at,
  };
}
