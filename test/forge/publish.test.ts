import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { execa } from "execa";
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "vitest";
import { gitAuthHeader } from "../../activities/forge/forges.ts";
import { readIssue } from "../../activities/forge/issue.ts";
import { publish } from "../../activities/forge/publish.ts";
import { iteration, loop, terms } from "../prompts/samples.ts";
import { startGitHub } from "../support/github.ts";

let github: Awaited<ReturnType<typeof startGitHub>>;
let work: string;
let sha: string;
let cloneUrl: string;
let repoName: string;
let repoCount = 0;

const git = (args, options = {}) =>
  execa("git", ["-c", "user.name=Test", "-c", "user.email=test@example.com", ...args], {
    cwd: work,
    env: { PATH: process.env.PATH, HOME: work, GIT_CONFIG_NOSYSTEM: "1", GIT_TERMINAL_PROMPT: "0" },
    extendEnv: false,
    ...options,
  });

beforeAll(async () => {
  github = await startGitHub({ ignoreHeadFilter: true });
  work = await mkdtemp(join(tmpdir(), "pawl-publish-"));
  await git(["init", "-b", "main"]);
  await git(["commit", "--allow-empty", "-m", "Base"]);
  await git(["branch", "pawl/empty"]);
  await git(["checkout", "-b", "pawl/retries"]);
  await git(["commit", "--allow-empty", "-m", "Retry"]);
  sha = (await git(["rev-parse", "HEAD"])).stdout;
});

beforeEach(async () => {
  repoName = `shop${++repoCount}`;
  ({ cloneUrl } = await github.createRepo("acme", repoName, work));
  github.pulls.length = 0;
  github.comments.length = 0;
  github.requests.length = 0;
});

afterEach(() => expect(github.violations).toEqual([]));

afterAll(async () => {
  await github.close();
  await rm(work, { recursive: true, force: true });
});

const record = (fields = {}, termFields = {}) =>
  loop({
    terms: terms({ repo: cloneUrl, ...termFields }),
    iterations: [iteration({ outcome: "verified", sha })],
    ...fields,
  });
const run = (input = {}) => publish({ record: record(), lowRisk: false, env: github.env, ...input });
const calls = () => github.requests.map((request) => request.operation);

test("opens a pull request from the loop's branch into its base", async () => {
  const { url, message } = await run();
  expect(github.pulls).toMatchObject([
    { head: "pawl/retries", base: "main", title: "Retry failed payment calls.", labels: [], url },
  ]);
  expect(message).toContain(url);
});

test("publishing again updates the body and opens no second one", async () => {
  const first = await run();
  const second = await run({ record: record({ costUsd: 9.75 }) });
  expect(second.url).toBe(first.url);
  expect(github.pulls).toHaveLength(1);
  expect(github.pulls[0].body).toContain("$9.75");
});

test("two workers that publish at once end with one pull request", async () => {
  const results = await Promise.all([run(), run()]);
  expect(github.pulls).toHaveLength(1);
  expect(results.map(({ url }) => url)).toEqual([github.pulls[0].url, github.pulls[0].url]);
});

test("another branch's pull request, or a fork's, is never taken for the loop's", async () => {
  const other = {
    repo: `acme/${repoName}`,
    base: "main",
    sha,
    title: "Theirs",
    body: "Theirs",
    labels: [],
    state: "open",
  };
  github.pulls.push(
    { ...other, number: 1, head: "feature", url: `${github.url}/1` },
    { ...other, number: 2, head: "pawl/retries", headRepo: "fork/shop", url: `${github.url}/2` },
  );
  expect((await run()).url).toMatch(/pull\/3$/);
  expect(github.pulls.slice(0, 2).map((pull) => pull.body)).toEqual(["Theirs", "Theirs"]);
});

test("one that a person closed is not opened again for the same commit", async () => {
  const { url } = await run();
  github.pulls[0].state = "closed";
  expect(await run()).toEqual({ url, message: expect.stringContaining("already closed") });
  github.pulls[0].sha = "0".repeat(40);
  expect((await run()).url).toMatch(/pull\/2$/);
});

test.each([[{ status: 502 }], [{}]])("a create that fails after taking effect is found: %j", async (failure) => {
  github.failNext({ operation: "pulls/create", afterEffect: true, ...failure });
  expect((await run()).url).toBe(github.pulls[0].url);
  expect(calls()).toEqual(["pulls/list", "pulls/create", "pulls/list", "pulls/update"]);
});

test.each([
  [403, { "retry-after": "0" }],
  [429, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": "1" }],
])("a short rate limit is waited out: %i %j", async (status, headers) => {
  github.failNext({ operation: "pulls/create", status, headers, message: "Slow down" });
  expect((await run()).url).toBe(github.pulls[0].url);
});

test.each([
  [{ status: 403, message: "You have exceeded a secondary rate limit" }, "lifts in 1m"],
  [{ status: 429, headers: { "retry-after": "3600" } }, "lifts in 1h"],
  [{ status: 403, headers: { "x-accepted-github-permissions": "pull_requests=write" } }, "pull_requests=write"],
  [{ status: 422, errors: [{ code: "custom", message: "not all refs are readable" }] }, "Contents"],
  [{ status: 404, message: "Not Found" }, "can see the repository"],
  [{ status: 400, message: "Unsupported 'X-GitHub-Api-Version' header" }, "GITHUB_API_VERSION"],
])("a refusal that a retry cannot mend is explained at once: %j", async (failure, mend) => {
  github.failNext({ operation: "pulls/create", ...failure });
  const { url, message } = await run();
  expect(url).toBeNull();
  expect(message).toContain(mend);
  expect(message).toContain(`${github.url}/acme/${repoName}/compare/main...pawl/retries?expand=1`);
  expect(calls()).toEqual(["pulls/list", "pulls/create"]);
});

test("gives up on a branch that never arrives after four tries", async () => {
  const result = await run({ record: record({ branch: "pawl/unpushed" }) });
  expect(result).toEqual({ url: null, message: expect.stringContaining("branch was pushed") });
  expect(calls().filter((call) => call === "pulls/create")).toHaveLength(4);
});

test("a branch with no commits is final", async () => {
  expect((await run({ record: record({ branch: "pawl/empty" }) })).message).toContain("No commits between");
  expect(calls()).toHaveLength(2);
});

test("labels a low-risk change, and a label that fails is only a remark", async () => {
  github.failNext({ operation: "issues/add-labels", status: 403, message: "Forbidden" });
  expect(await run({ lowRisk: true })).toEqual({
    url: github.pulls[0].url,
    message: expect.stringContaining("could not be labelled"),
  });
  await run({ lowRisk: true });
  expect(github.pulls[0].labels).toEqual(["pawl:low-risk"]);
});

const asking = (pullRequest) => ({
  record: record({}, { pullRequest: { draft: false, labels: [], reviewers: [], ...pullRequest } }),
});

test("opens a draft with labels and reviewers, and one who cannot review keeps no other from it", async () => {
  const { message } = await run(
    asking({ draft: true, labels: ["bot"], reviewers: ["pawl-user", "robin", "acme/pay"] }),
  );
  expect(github.pulls).toMatchObject([{ draft: true, labels: ["bot"], reviewers: ["robin", "pay"] }]);
  expect(message).toContain("pawl-user could not be asked");
});

test("unfinished work makes it a draft, and finished work ends no draft but that one", async () => {
  const draftAfter = async (input) => (await run(input)) && github.pulls[0].draft;
  const unfinished = { unfinished: true };
  expect([await draftAfter({}), await draftAfter(unfinished), await draftAfter({})]).toEqual([false, true, false]);
  github.pulls[0].draft = true;
  expect([await draftAfter({}), await draftAfter(unfinished), await draftAfter({})]).toEqual([true, true, true]);
  github.pulls[0].draft = false;
  await run(unfinished);
  expect(await draftAfter(asking({ draft: true }))).toBe(true);
});

test("its own draft is still marked ready after a person's edit in the browser, and a refused try", async () => {
  await run({ unfinished: true });
  github.pulls[0].body = github.pulls[0].body.replaceAll("\n", "\r\n");
  github.failNext({ operation: "graphql", message: "Resource not accessible by integration" });
  expect((await run()).message).toContain("could not be marked as ready");
  await run();
  expect(github.pulls).toMatchObject([{ draft: false }]);
});

test("a draft that GitHub refuses is reported, and the description is still updated", async () => {
  await run();
  github.failNext({ operation: "graphql", message: "Resource not accessible by integration" });
  const { message } = await run({ unfinished: true, lead: "Half is missing." });
  expect(message).toMatch(/could not be marked as a draft.*not accessible/);
  expect(github.pulls).toMatchObject([{ draft: false, body: expect.stringContaining("Half is missing.") }]);
});

test("where there are no drafts, opens an ordinary one and says so", async () => {
  const refusal = "Draft pull requests are not supported in this repository.";
  github.failNext({ operation: "pulls/create", status: 422, message: refusal });
  expect((await run(asking({ draft: true }))).message).toContain("not a draft");
  expect(github.pulls).toMatchObject([{ draft: false }]);
});

function someoneOpensIt() {
  const theirs = { title: "Theirs", body: "Theirs", labels: [], state: "open", url: `${github.url}/1` };
  github.pulls.push({ ...theirs, number: 1, repo: `acme/${repoName}`, head: "pawl/retries", base: "main", sha });
}

const commentBy = (user, body) => github.comments.push({ id: github.comments.length + 1, number: 1, body, user });

test("a person's pull request gets one comment, past the first page and after a failure too", async () => {
  someoneOpensIt();
  for (let count = 0; count < 100; count++) commentBy({ login: "robin", type: "User" }, "<!-- pawl report -->");
  github.failNext({ operation: "issues/create-comment", afterEffect: true, status: 502 });
  await run();
  await run({ record: record({ costUsd: 9.75 }) });
  expect(github.pulls).toMatchObject([{ title: "Theirs", body: "Theirs" }]);
  expect(github.comments.slice(100)).toMatchObject([{ body: expect.stringContaining("$9.75") }]);
});

test("an app's token, which has no user, updates the comment that it wrote as a bot", async () => {
  someoneOpensIt();
  commentBy({ login: "robin", type: "User" }, "<!-- pawl report -->");
  commentBy({ login: "pawl[bot]", type: "Bot" }, "<!-- pawl report -->");
  const message = "Resource not accessible by integration";
  github.failNext({ operation: "users/get-authenticated", status: 403, message });
  await run();
  expect(github.comments.map(({ body }) => body.includes("Pawl verified"))).toEqual([false, true]);
});

test("reads an issue that has no text, and the pull request closes it", async () => {
  github.issues.push({ repo: `acme/${repoName}`, number: 12, title: "Retry", body: null, state: "open" });
  const issue = `${github.url}/acme/${repoName}/issues/12`;
  expect(await readIssue(issue, github.env)).toEqual({ title: "Retry", body: "", open: true, isPull: false });
  await run({ record: record({}, { issue }) });
  expect(github.pulls[0].body).toMatch(/^Closes #12$/m);
});

test("an issue on another site is linked, and no issue of that number here is closed", async () => {
  const issue = `https://codeberg.org/acme/${repoName}/issues/12`;
  await run({ record: record({}, { issue }) });
  expect(github.pulls[0].body).toContain(`For <${issue}>`);
  expect(github.pulls[0].body).not.toContain("Closes");
});

test("a huge goal still fits GitHub's limits", async () => {
  expect((await run({ record: record({}, { goal: "支払い😀".repeat(50_000) }) })).url).not.toBeNull();
});

test("a bad token is explained and never repeated", async () => {
  github.failNext({ status: 401, message: `Bad credentials ${github.env.GH_TOKEN}` });
  const { message } = await run();
  expect(message).toContain("expired");
  expect(message).not.toContain(github.env.GH_TOKEN);
});

test("sends nothing without a token, a change or a forge, or once cancelled", async () => {
  const results = await Promise.all([
    run({ env: { GITHUB_API_URL: github.env.GITHUB_API_URL } }),
    run({ record: record({ iterations: [iteration({ fileCount: 0 })] }) }),
    run({ record: record({}, { repo: "/srv/my shop" }) }),
    run({ signal: AbortSignal.abort() }),
  ]);
  expect(results).toEqual(
    [/GH_TOKEN.*compare/, /Nothing differs/, /git fetch '\/srv\/my shop' pawl\/retries/, /cancelled/].map(
      (pattern) => ({
        url: null,
        message: expect.stringMatching(pattern),
      }),
    ),
  );
  expect(calls()).toEqual([]);
});

test("git gets in with the forge's header, and not without it", async () => {
  const { urlPrefix, header } = gitAuthHeader(cloneUrl, github.env);
  const withHeader = ["-c", `http.${urlPrefix}.extraHeader=${header}`];
  await expect(git(["ls-remote", cloneUrl])).rejects.toThrow(/Username/);
  await git([...withHeader, "push", cloneUrl, "HEAD:refs/heads/pawl/pushed"]);
  await git([...withHeader, "clone", "--branch", "pawl/pushed", cloneUrl, "copy"]);
  expect((await git(["-C", "copy", "rev-parse", "HEAD"])).stdout).toBe(sha);
});

test("the stand-in notices a request that departs from GitHub's description", async () => {
  await fetch(`${github.env.GITHUB_API_URL}/repos/acme/${repoName}/pulls?colour=red`, {
    method: "POST",
    body: JSON.stringify({ head: 7, base: "main", reviewers: [] }),
  });
  expect(github.violations.splice(0).join("\n")).toMatch(
    /colour.*no field reviewers.*head must be string.*api-version/s,
  );
});
