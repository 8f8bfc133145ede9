import type { Octokit } from "@octokit/rest";
import { oneLine } from "../../domain/text.ts";
import { type Forge, inPath } from "./forge.ts";
import { pullsFrom, reviewRequest, toIssue, toPull } from "./github-shapes.ts";
import { allPages, fetchWithinOrigin, Refusal } from "./http.ts";
import type { Site } from "./sites.ts";

const API_VERSION = "2022-11-28";

/** github.com, `NAME.ghe.com` and Enterprise Server. */
export function gitHubForge(site: Site, path: string, signal: AbortSignal | undefined, version?: string): Forge {
  const [owner = "", repo = ""] = path.split("/");
  const where = { owner, repo };
  let connected: Promise<Octokit> | undefined;
  async function call<T>(request: (octokit: Octokit) => Promise<{ status: number; data: T }>): Promise<T> {
    connected ??= connect(site, version || API_VERSION, signal);
    const response = await request(await connected);
    // Octokit takes a redirect that was not followed for success.
    if (response.status >= 300) throw Object.assign(new Error("Redirected"), { response });
    return response.data;
  }

  return {
    site,
    path,
    compareUrl: (base, head) => `${site.web}/${path}/compare/${inPath(base)}...${inPath(head)}?expand=1`,
    async pulls(head, state) {
      const filter = { head: `${owner}:${head}`, state: state === "open" ? state : "all" } as const;
      return pullsFrom(head, await call(({ pulls }) => pulls.list({ ...where, ...filter })));
    },
    create: async (pull) => toPull(await call(({ pulls }) => pulls.create({ ...where, ...pull }))),
    setBody: ({ number }, body) => call(({ pulls }) => pulls.update({ ...where, pull_number: number, body })),
    async setDraft({ number }, draft) {
      const { node_id: id } = await call(({ pulls }) => pulls.get({ ...where, pull_number: number }));
      // REST cannot do this. Enterprise Server has GraphQL beside `/api/v3`, and a refusal there has the status 200.
      const mutation = draft ? "convertPullRequestToDraft" : "markPullRequestReadyForReview";
      const { errors } = await call<{ errors?: { message: string }[] }>(({ request }) =>
        request(`POST ${site.api.replace(/\/v3$/, "")}/graphql`, {
          query: `mutation($id: ID!) { ${mutation}(input: { pullRequestId: $id }) { clientMutationId } }`,
          variables: { id },
        }),
      );
      if (errors?.[0]) throw new Refusal(`GitHub answered: ${oneLine(errors[0].message, 400)}`);
    },
    addLabels: ({ number }, labels) =>
      call(({ issues }) => issues.addLabels({ ...where, issue_number: number, labels })),
    addReviewers: ({ number }, names) =>
      call(({ pulls }) => pulls.requestReviewers({ ...where, pull_number: number, ...reviewRequest(names) })),
    async ownComments({ number }) {
      // An app's token has no user. It writes as a bot.
      const me = await call(({ users }) => users.getAuthenticated()).catch((error) =>
        error.status === 403 && /integration/i.test(error.message) ? null : Promise.reject(error),
      );
      const comments = await allPages((page) =>
        call(({ issues }) => issues.listComments({ ...where, issue_number: number, per_page: 100, page })),
      );
      return comments
        .filter(({ user }) => (me ? user?.login === me.login : user?.type === "Bot"))
        .map(({ id, body = "" }) => ({ id, body }));
    },
    comment: ({ number }, body, id) =>
      id === undefined
        ? call(({ issues }) => issues.createComment({ ...where, issue_number: number, body }))
        : call(({ issues }) => issues.updateComment({ ...where, comment_id: id, body })),
    openIssues: (labels) =>
      allPages((page) =>
        call(({ issues }) => issues.listForRepo({ ...where, labels: labels.join() || undefined, per_page: 100, page })),
      ),
    issue: async (number) => toIssue(await call(({ issues }) => issues.get({ ...where, issue_number: number }))),
  };
}

async function connect({ api, token }: Site, version: string, signal: AbortSignal | undefined): Promise<Octokit> {
  // Loaded here, so that a worker starts without it.
  const { Octokit } = await import("@octokit/rest");
  const silent = () => {};
  const octokit = new Octokit({
    auth: token,
    baseUrl: api,
    userAgent: "pawl",
    log: { debug: silent, info: silent, warn: silent, error: silent },
    request: { fetch: fetchWithinOrigin, signal },
  });
  octokit.hook.before("request", (options) => {
    options.headers["x-github-api-version"] = version;
  });
  return octokit;
}
