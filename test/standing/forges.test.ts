import { once } from "node:events";
import { createServer } from "node:http";
import { expect, test } from "vitest";
import { watchFor } from "../../activities/forge/watches.ts";
import { baseItem, issueItems, pullRequestItems } from "../../activities/standing/forge-sources.ts";

const [BEFORE, ADDED, AFTER] = ["2030-01-01T00:00:00Z", "2030-01-02T00:00:00Z", "2030-01-03T00:00:00Z"];
const side = (ref, id = 1) => ({ ref, sha: ref, repo: id && { id } });
const pull = (number, head) => ({ number, title: "T", html_url: "u", updated_at: AFTER, head, base: side("main") });
const comment = (login, body, at = AFTER) => ({ user: { login }, body, path: "a.js", created_at: at });

const matrix = (sha, ...conclusions) => ({
  [`/commits/${sha}/status`]: { statuses: [] },
  [`/commits/${sha}/check-runs`]: { check_runs: conclusions.map((conclusion, at) => ({ name: `${at}`, conclusion })) },
});

const GITHUB = {
  "/pulls?state=open": [
    pull(1, side("red")),
    pull(2, side("red", 2)),
    pull(3, side("red", null)),
    pull(4, side("running")),
  ],
  "/commits/red/status": { statuses: [{ context: "lint", state: "success" }] },
  "/commits/red/check-runs": { check_runs: [{ name: "tests", conclusion: "failure", output: { title: "2 failed" } }] },
  "/commits/running/status": { statuses: [] },
  "/commits/running/check-runs": { check_runs: [{ name: "tests", conclusion: null }] },
  ...matrix("first", "failure", "cancelled"),
  ...matrix("second", "cancelled", "failure"),
  ...matrix("stopped", "success", "cancelled"),
  ...matrix("unfinished", "failure", null),
  "/pulls/1/reviews": [{ user: { login: "writer" }, state: "APPROVED", body: "Fine.", submitted_at: AFTER }],
  "/pulls/1/comments": [
    comment("reader", "Add a miner."),
    comment("bot[bot]", "Beep."),
    comment("writer", "Old.", BEFORE),
  ],
  "/pulls/4/reviews": [],
  "/pulls/4/comments": [comment("writer", "Rename it.")],
  "/collaborators/writer/permission": { permission: "write" },
  "/collaborators/reader/permission": { permission: "read" },
  "/pulls/1": { merged_at: null },
  "/pulls/4": { merged_at: null },
  "/pulls/8": { merged_at: null },
  "/pulls/9": { merged_at: AFTER },
  "/issues?state=open": [
    { number: 1, pull_request: {} },
    { number: 5, title: "Slow", body: null, html_url: "u" },
  ],
};

const request = (iid, sha, project = 1) => ({
  ...{ iid, sha, title: "T", web_url: "u", updated_at: AFTER },
  ...{ source_branch: sha, target_branch: "main", source_project_id: project, target_project_id: 1 },
});
const note = (id, body, more = {}) => ({
  ...{ type: "DiffNote", body, author: { id, username: `user${id}` }, created_at: AFTER },
  ...{ system: false, position: { new_path: "a.js" }, ...more },
});

const GITLAB = {
  "/merge_requests?state=opened": [request(1, "red"), request(2, "red", 2), request(3, "green"), request(4, "running")],
  "/repository/commits/red/statuses": [{ id: 1, name: "tests", status: "failed", description: "2 failed" }],
  "/repository/commits/green/statuses": [
    { id: 3, name: "tests", status: "success" },
    { id: 2, name: "tests", status: "failed" },
    { id: 4, name: "optional", status: "failed", allow_failure: true },
    { id: 5, name: "deploy", status: "manual" },
  ],
  "/repository/commits/running/statuses": [{ id: 6, name: "tests", status: "created" }],
  "/merge_requests/1/notes": [
    note(20, "Add a miner."),
    note(99, "Me too."),
    note(30, "Thanks!", { type: null }),
    note(30, "changed this line", { system: true }),
    note(30, "Dealt with.", { resolved: true }),
    note(30, "<!-- pawl report -->", { type: "DiscussionNote" }),
  ],
  "/merge_requests/3/notes": [],
  "/merge_requests/4/notes": [note(30, "Rename it.")],
  "/merge_requests/9": { merged_at: AFTER },
  "/members/all/20": { access_level: 20 },
  "/members/all/30": { access_level: 30 },
  "/issues?state=opened&confidential=false": [{ iid: 5, title: "Slow", description: null, web_url: "u" }],
};

/** Serves one page of each answer under `root`, and gives the server's address. */
async function serve({ onTestFinished }, root, answers) {
  const server = createServer((request, response) => {
    const [, route, page = 1] = /^(.*?)(?:.per_page=100&page=(\d+))?$/.exec(request.url.replace(root, ""));
    const answer = answers[route];
    const past = page > 1 && (Array.isArray(answer) ? [] : { statuses: [], check_runs: [] });
    response.writeHead(answer ? 200 : 404).end(JSON.stringify(past || answer || {}));
  }).listen(0, "127.0.0.1");
  onTestFinished(() => server.close());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

async function onGitHub(t) {
  const url = await serve(t, "/repos/acme/shop", GITHUB);
  return watchFor(`${url}/acme/shop.git`, { GITHUB_API_URL: url, GH_TOKEN: "dummy" });
}
const pulls = (watch, known = []) => pullRequestItems(watch, Date.parse(ADDED), new Map(known));
const baseAt = (sha) => ({ name: "main", head: async () => sha });

test("on GitHub, check runs count as checks, and forks and strangers' comments count for nothing", async (t) => {
  const watch = await onGitHub(t);
  expect(await pulls(watch)).toMatchObject([
    { key: "pull/1/checks", branch: "red", redAt: "red", goal: expect.stringContaining("tests: 2 failed") },
    { key: "pull/4/checks", quiet: "pending" },
    { key: "pull/4/review", goal: expect.stringContaining("writer on a.js:\nRename it.") },
  ]);
  expect(await issueItems(watch)).toMatchObject([{ key: "issue/5" }]);
  await expect(baseItem(watch, baseAt("unknown"), null)).rejects.toThrow("GitHub answered 404");
});

test("a base is one red item whichever failed job cancelled the others, and a cancelled job is no pass", async (t) => {
  const watch = await onGitHub(t);
  const [first, second, ...undecided] = await Promise.all(
    ["first", "second", "stopped", "unfinished"].map((sha) => baseItem(watch, baseAt(sha), null)),
  );
  expect(second).toMatchObject({ version: first.version, goal: expect.stringContaining("- 1:") });
  expect(undecided).toMatchObject([{ quiet: "pending" }, { quiet: "pending" }]);
});

test("a review is no news when only its latest comment has gone", async (t) => {
  const watch = await onGitHub(t);
  const versionAfter = async (before) => (await pulls(watch, [["pull/4/review", before]])).at(-1).version;
  const [earlier, later] = [-1, 1].map((ms) => `${Date.parse(AFTER) + ms} hash`);
  expect(await versionAfter(later)).toBe(later);
  expect(await versionAfter(earlier)).not.toBe(earlier);
});

test.for([
  ["is red in its pull request", { pull: 1, sha: "red" }, ["red", "red"]],
  ["is still being checked", { pull: 4, sha: "running" }, []],
  ["has been pushed to", { pull: 1, sha: "older" }, []],
  ["was closed", { pull: 8, sha: "red" }, []],
  ["was merged", { pull: 9, sha: "fix" }, ["fix"]],
  ["changed nothing", { pull: null, sha: "fix" }, ["fix"]],
  ["was for other checks", { pull: 9, sha: "fix", version: "other" }, []],
])("a red base whose fix %s", async ([_, fix, [failedAt, goesOn]], t) => {
  const watch = await onGitHub(t);
  const { version } = await baseItem(watch, baseAt("red"), null);
  const { redAt, resumes } = await baseItem(watch, baseAt("red"), { version, ...fix });
  expect([redAt, resumes]).toEqual([failedAt, goesOn]);
});

test("on GitLab, the latest required job of each name counts, and only developers' open threads", async (t) => {
  const url = await serve(t, "/api/v4/projects/acme%2Fweb%2Fshop", GITLAB);
  const watch = await watchFor(`${url}/acme/web/shop.git`, { GITLAB_URL: url, GITLAB_TOKEN: "dummy" });
  expect(await pulls(watch)).toMatchObject([
    { key: "pull/1/checks", branch: "red", base: "main", goal: expect.stringContaining("tests: 2 failed") },
    { key: "pull/3/checks", quiet: "fine" },
    { key: "pull/4/checks", quiet: "pending" },
    { key: "pull/4/review", goal: expect.stringContaining("user30 on a.js:\nRename it.") },
  ]);
  expect([await issueItems(watch), await watch.mergedAt(9)]).toMatchObject([[{ key: "issue/5" }], AFTER]);
});
