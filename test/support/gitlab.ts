import { once } from "node:events";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

const TOKEN = "glpat-only-for-tests";
const USERS = ["pawl-user", "robin", "sam"].map((username, at) => ({ id: at + 1, username }));
const DRAFT = /^(?:\[draft\]|\(draft\)|draft:)/i;
const NOT_FOUND = [404, { message: "404 Not found" }];

/**
 * A stand-in for GitLab's REST API on loopback, written from its documentation, with the one project `acme/web/shop`.
 * `quickActions` lists each command that GitLab would have run.
 */
export async function startGitLab() {
  const mergeRequests = [];
  const notes = [];
  const issues = [];
  const quickActions: string[] = [];

  /** Stricter than GitLab, which passes over some forms of code block. */
  function accepted(markdown = "") {
    quickActions.push(...(markdown.replaceAll("\r", "").match(/^\/\w+/gm) ?? []));
    return markdown;
  }

  function open({ source_branch, target_branch, title, description, source_project_id = 1 }) {
    const iid = mergeRequests.length + 1;
    mergeRequests.push({
      ...{ iid, source_branch, target_branch, title, description, source_project_id, target_project_id: 1 },
      ...{ state: "opened", sha: "c".repeat(40), labels: [], reviewers: [] },
      draft: DRAFT.test(title),
      web_url: `${url}/acme/web/shop/-/merge_requests/${iid}`,
    });
    return mergeRequests.at(-1);
  }

  const page = (items, { page = 1, per_page = 20 }) => [200, items.slice((page - 1) * per_page, page * per_page)];
  const found = (item) => (item ? [200, item] : NOT_FOUND);

  const routes = {
    "GET user": () => [200, USERS[0]],
    "GET users": ({ username }) => [200, USERS.filter((user) => user.username === username.toLowerCase())],
    "GET project/issues/:id": (_, iid) => found(issues.find((issue) => issue.iid === iid)),
    "GET project/merge_requests": ({ source_branch, state = "all", ...paging }) =>
      page(
        mergeRequests
          .filter((each) => each.source_branch === source_branch && [each.state, "all"].includes(state))
          .reverse(),
        paging,
      ),
    "POST project/merge_requests": (fields) => {
      const missing = ["source_branch", "target_branch", "title"].find((name) => !fields[name]);
      if (missing) return [400, { error: `${missing} is missing` }];
      if (fields.title.length > 255) return [400, { message: { title: ["is too long (maximum is 255 characters)"] } }];
      const same = mergeRequests.find(
        (each) =>
          each.state === "opened" && each.source_project_id === 1 && each.source_branch === fields.source_branch,
      );
      if (same) {
        return [409, { message: [`Another open merge request already exists for this source branch: !${same.iid}`] }];
      }
      return [201, open({ ...fields, description: accepted(fields.description) })];
    },
    "GET project/merge_requests/:id": (_, iid) => found(mergeRequests[iid - 1]),
    "PUT project/merge_requests/:id": ({ title, description, add_labels, reviewer_ids }, iid) => {
      const request = mergeRequests[iid - 1];
      if (title) Object.assign(request, { title, draft: DRAFT.test(title) });
      if (description !== undefined) request.description = accepted(description);
      if (add_labels) request.labels = [...new Set([...request.labels, ...add_labels.split(",")])];
      if (reviewer_ids) request.reviewers = USERS.filter(({ id }) => reviewer_ids.includes(id));
      return [200, request];
    },
    "GET project/merge_requests/:id/notes": (paging, iid) =>
      page(notes.filter((note) => note.noteable_iid === iid).reverse(), paging),
    "POST project/merge_requests/:id/notes": ({ body }, iid) => {
      notes.push({ id: notes.length + 1, noteable_iid: iid, author: USERS[0], body: accepted(body) });
      return [201, notes.at(-1)];
    },
    "PUT project/merge_requests/:id/notes/:id": ({ body }, _, id) => [
      200,
      Object.assign(notes[id - 1], { body: accepted(body) }),
    ],
  };

  const server = createServer(async (request, response) => {
    const { pathname, searchParams } = new URL(request.url, url);
    const fields = { ...Object.fromEntries(searchParams), ...JSON.parse((await text(request)) || "{}") };
    const path = pathname.replace(/^\/api\/v4\//, "").replace("projects/acme%2Fweb%2Fshop", "project");
    const route = routes[`${request.method} ${path.replace(/\d+/g, ":id")}`];
    const [status, body] =
      request.headers.authorization === `Bearer ${TOKEN}`
        ? (route?.(fields, ...(path.match(/\d+/g) ?? []).map(Number)) ?? NOT_FOUND)
        : [401, { message: "401 Unauthorized" }];
    response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;

  return {
    url,
    cloneUrl: `${url}/acme/web/shop.git`,
    env: { GITLAB_URL: url, GITLAB_TOKEN: TOKEN },
    users: USERS,
    mergeRequests,
    notes,
    issues,
    quickActions,
    /** Opens a merge request as a person would. */
    open,
    close() {
      server.closeAllConnections();
      server.close();
    },
  };
}
