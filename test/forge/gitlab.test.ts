import { afterEach, beforeEach, expect, test } from "vitest";
import { forgeFor } from "../../activities/forge/forges.ts";
import { readIssue } from "../../activities/forge/issue.ts";
import { openPullRequest } from "../../activities/forge/open.ts";
import { publish } from "../../activities/forge/publish.ts";
import { iteration, loop, SHA, terms } from "../prompts/samples.ts";
import { startGitLab } from "../support/gitlab.ts";

let gitlab: Awaited<ReturnType<typeof startGitLab>>;

beforeEach(async () => {
  gitlab = await startGitLab();
});

afterEach(() => gitlab.close());

const run = (termFields = {}, fields = {}, env = gitlab.env) =>
  publish({
    record: loop({
      terms: terms({ repo: gitlab.cloneUrl, ...termFields }),
      iterations: [iteration({ outcome: "verified", sha: SHA })],
      ...fields,
    }),
    lowRisk: false,
    env,
  });

const BRANCHES = { source_branch: "pawl/retries", target_branch: "main" };
const THEIRS = { ...BRANCHES, title: "Theirs", description: "Theirs" };

test("opens one draft with labels and reviewers, beside a fork's, even when asked twice at once", async () => {
  gitlab.open({ ...THEIRS, source_project_id: 2 });
  const pullRequest = { draft: true, labels: ["bot", "team::pay"], reviewers: ["nobody", "robin"] };
  const results = await Promise.all([run({ pullRequest }), run({ pullRequest })]);
  const { web_url: url } = gitlab.mergeRequests[1];
  expect(results).toMatchObject([{ url, message: expect.stringContaining("no user nobody") }, { url }]);
  expect(gitlab.mergeRequests).toMatchObject([
    THEIRS,
    { ...BRANCHES, draft: true, labels: pullRequest.labels, reviewers: [{ username: "robin" }] },
  ]);
});

test("a person's merge request keeps its text and its reviewers, and gets one note", async () => {
  gitlab.open(THEIRS).reviewers = [gitlab.users[2]];
  await run({ pullRequest: { draft: true, labels: [], reviewers: ["robin"] } });
  await run({}, { costUsd: 9.75 });
  expect(gitlab.mergeRequests).toMatchObject([{ ...THEIRS, reviewers: [{ username: "robin" }, { username: "sam" }] }]);
  expect(gitlab.notes).toMatchObject([{ body: expect.stringContaining("$9.75") }]);
});

test("no description or note, new or updated, runs a quick action", async () => {
  const forge = forgeFor(gitlab.cloneUrl, gitlab.env);
  const body = "/merge\n```\n/approve\n```\n\r/close\n/\rassign me";
  const proposal = { head: "plan", base: "main", title: "A plan", body, draft: false, labels: [], reviewers: [] };
  for (const author of ["opener", "opener", "commenter", "commenter"]) {
    await openPullRequest(forge, { ...proposal, author, sha: SHA });
  }
  const texts = [gitlab.mergeRequests[0].description, gitlab.notes[0].body];
  expect(texts).toEqual([expect.stringContaining("/merge"), expect.stringContaining("/merge")]);
  expect(gitlab.quickActions).toEqual([]);
});

test("unfinished work makes its merge request a draft, and finished work makes that ready", async () => {
  const forge = forgeFor(gitlab.cloneUrl, gitlab.env);
  const proposal = { head: "plan", base: "main", title: "A plan", body: "", draft: false, labels: [], reviewers: [] };
  const titles = [];
  for (const unfinished of [false, true, true, false]) {
    await openPullRequest(forge, { ...proposal, author: "plan", sha: SHA, unfinished });
    titles.push(gitlab.mergeRequests[0].title);
  }
  expect(titles).toEqual(["A plan", "Draft: A plan", "Draft: A plan", "A plan"]);
});

test("a goal that starts like a draft's title makes no draft", async () => {
  await run({ goal: "Draft: a letter to customers" });
  expect(gitlab.mergeRequests).toMatchObject([{ draft: false }]);
});

test.each(["-/issues", "-/work_items", "issues"])("reads and closes an issue at %s", async (place) => {
  gitlab.issues.push({ iid: 12, title: "Retry", description: "Three times.", state: "opened" });
  const issue = `${gitlab.url}/acme/web/shop/${place}/12`;
  expect(await readIssue(issue, gitlab.env)).toMatchObject({ title: "Retry", body: "Three times.", open: true });
  await run({ issue });
  expect(gitlab.mergeRequests[0].description).toMatch(/^Closes #12$/m);
});

test("a refusal names the variable, and the page on which to open it by hand", async () => {
  const { url, message } = await run({}, {}, { ...gitlab.env, GITLAB_TOKEN: "an-expired-token" });
  expect(url).toBeNull();
  expect(message).toMatch(/GitLab answered 401.*GITLAB_TOKEN.*acme\/web\/shop\/-\/merge_requests\/new\?/);
});
