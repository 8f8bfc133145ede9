import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { execa } from "execa";
import { loadDescription } from "../forge/openapi.ts";

const API_PATH = "/api/v3";
const DOCS = "https://docs.github.com/rest";

export interface Pull {
  number: number;
  /** `owner/name` */
  repo: string;
  head: string;
  /** Set it to make this a pull request from a fork. */
  headRepo?: string;
  base: string;
  sha: string;
  title: string;
  body: string;
  labels: string[];
  draft?: boolean;
  /** Users, and the slugs of teams. */
  reviewers?: string[];
  state: "open" | "closed";
  url: string;
}

export interface Failure {
  /** Such as `pulls/list`, `pulls/create` or `graphql`. Without it, whichever comes next. */
  operation?: string;
  /** Without it, the connection is dropped. */
  status?: number;
  message?: string;
  errors?: object[];
  headers?: Record<string, string>;
  /** The request takes effect before it fails, as when GitHub times out. */
  afterEffect?: boolean;
  times?: number;
}

const refusal = (status, message, errors?) => ({ status, body: { message, errors, documentation_url: DOCS } });
const invalid = (error) => refusal(422, "Validation Failed", [{ resource: "PullRequest", code: "custom", ...error }]);

/**
 * A stand-in for GitHub on loopback: git over HTTP, and the API calls that Pawl makes.
 * `violations` lists each request or response that departs from GitHub's OpenAPI description.
 * With `ignoreHeadFilter`, lists hold unrelated pull requests, as GitHub's do when `head` has no owner.
 */
export async function startGitHub({ ignoreHeadFilter = false } = {}) {
  const operationFor = await loadDescription();
  const root = await mkdtemp(join(tmpdir(), "pawl-github-"));
  const token = `ghp_${randomBytes(18).toString("hex")}`;
  const gitEnv = { PATH: process.env.PATH, HOME: root, GIT_CONFIG_NOSYSTEM: "1" };
  const git = (args, options = {}) => execa("git", args, { env: gitEnv, extendEnv: false, ...options });
  const repos: string[] = [];
  const pulls: Pull[] = [];
  const issues: { repo: string; number: number; title: string; body: string | null; state: string }[] = [];
  const comments: { id: number; number: number; body: string; user: { login: string; type: string } }[] = [];
  const user = { login: "pawl-user", type: "User" };
  const requests: { operation: string; method: string; path: string; headers: object; body?: object }[] = [];
  const violations: string[] = [];
  const failures: Failure[] = [];

  async function inRepo(repo, ...args) {
    const { failed, stdout } = await git(["-C", join(root, `${repo}.git`), ...args], { reject: false });
    return failed ? null : stdout;
  }

  function present(pull: Pull) {
    const side = (repo, ref, sha) => ({
      label: `${repo.split("/")[0]}:${ref}`,
      ref,
      sha,
      repo: { id: repos.indexOf(repo) + 1, full_name: repo },
    });
    const { number, state, title, body, draft } = pull;
    const head = side(pull.headRepo ?? pull.repo, pull.head, pull.sha);
    const labels = pull.labels.map((name) => ({ name }));
    const base = side(pull.repo, pull.base, "");
    return { number, state, title, body, draft, labels, head, base, html_url: pull.url, node_id: `PR_${number}` };
  }

  function tooLong(fields) {
    const [field, max] =
      Object.entries({ title: 256, body: 65_536 }).find(([name, max]) => fields[name]?.length > max) ?? [];
    return (
      field && invalid({ resource: "Issue", field, message: `${field} is too long (maximum is ${max} characters)` })
    );
  }

  const handlers = {
    "pulls/list": ({ repo, head = "", base, state = "open", per_page = 30 }) => {
      const found = pulls
        .filter((pull) => pull.repo === repo && (state === "all" || pull.state === state))
        .filter((pull) => !base || pull.base === base)
        .map(present)
        .filter((pull) => ignoreHeadFilter || !head.includes(":") || pull.head.label === head);
      return { status: 200, body: found.reverse().slice(0, per_page) };
    },
    "pulls/create": async ({ repo }, fields) => {
      const { title, base, body = "", draft } = fields;
      const head = fields.head.split(":").at(-1);
      const sha = await inRepo(repo, "rev-parse", "--verify", `refs/heads/${head}`);
      const ahead = await inRepo(repo, "rev-list", "--count", `refs/heads/${base}..${sha}`);
      if (!title) return invalid({ field: "title", code: "missing_field" });
      if (sha === null || ahead === null) return invalid({ field: sha ? "base" : "head", code: "invalid" });
      if (ahead === "0") return invalid({ message: `No commits between ${base} and ${head}` });
      const isSame = (pull) => pull.repo === repo && !pull.headRepo && pull.head === head && pull.base === base;
      if (pulls.some((pull) => pull.state === "open" && isSame(pull))) {
        return invalid({ message: `A pull request already exists for ${repo.split("/")[0]}:${head}.` });
      }
      if (tooLong(fields)) return tooLong(fields);
      const number = pulls.length + 1;
      const page = `${url}/${repo}/pull/${number}`;
      pulls.push({ number, repo, head, base, sha, title, body, draft, labels: [], state: "open", url: page });
      return { status: 201, body: present(pulls.at(-1)) };
    },
    "pulls/get": ({ pull }) => ({ status: 200, body: present(pull) }),
    "pulls/update": ({ pull }, fields) =>
      tooLong(fields) ?? { status: 200, body: present(Object.assign(pull, fields)) },
    "issues/add-labels": ({ pull }, { labels }) => {
      pull.labels = [...new Set([...pull.labels, ...labels])];
      return { status: 200, body: present(pull).labels };
    },
    "pulls/request-reviewers": ({ pull }, { reviewers, team_reviewers }) => {
      if (reviewers.includes(user.login)) return refusal(422, "Review cannot be requested from pull request author.");
      pull.reviewers = [...(pull.reviewers ?? []), ...reviewers, ...team_reviewers];
      return { status: 201, body: present(pull) };
    },
    "issues/get": ({ issue }) => (issue ? { status: 200, body: issue } : refusal(404, "Not Found")),
    "issues/list-for-repo": ({ repo, page = 1, per_page = 30 }) => ({
      status: 200,
      body: issues
        .filter((each) => each.repo === repo && each.state === "open")
        .slice((page - 1) * per_page, page * per_page),
    }),
    "issues/list-comments": ({ pull, page = 1, per_page = 30 }) => ({
      status: 200,
      body: comments.filter(({ number }) => number === pull.number).slice((page - 1) * per_page, page * per_page),
    }),
    "issues/create-comment": ({ pull }, { body }) => {
      comments.push({ id: comments.length + 1, number: pull.number, body, user });
      return { status: 201, body: comments.at(-1) };
    },
    "issues/update-comment": ({ comment_id }, { body }) => ({
      status: 200,
      body: Object.assign(comments[comment_id - 1], { body }),
    }),
  };

  const hasToken = (headers) => headers.authorization?.replace(/^(token|bearer) /i, "") === token;

  function takeFailure(operation) {
    const at = failures.findIndex((each) => !each.operation || each.operation === operation);
    return at < 0 ? undefined : failures.splice(at, 1)[0];
  }

  function perform({ id, params }, headers, body) {
    if (!hasToken(headers)) return refusal(401, "Bad credentials");
    if (id === "users/get-authenticated") return { status: 200, body: user };
    const repo = `${params.owner}/${params.repo}`;
    const number = Number(params.pull_number ?? params.issue_number);
    const pull = pulls.find((each) => each.repo === repo && each.number === number);
    const issue = issues.find((each) => each.repo === repo && each.number === number);
    if (!repos.includes(repo) || (number && !pull && !issue)) return refusal(404, "Not Found");
    return handlers[id]({ ...params, repo, pull, issue }, body);
  }

  async function serveApi({ method, url: path, headers }, input, response) {
    const operation = operationFor(method, new URL(url + path.slice(API_PATH.length)));
    if (!operation) throw new Error("not one of the operations that are served");
    const body = input.length > 0 ? JSON.parse(input.toString()) : undefined;
    requests.push({ operation: operation.id, method, path, headers, body });
    const missing = ["user-agent", "x-github-api-version"].filter((name) => !headers[name]);
    violations.push(...operation.checkRequest(body), ...missing.map((name) => `${operation.id} lacks ${name}`));

    const failure = takeFailure(operation.id);
    if (failure?.afterEffect) await perform(operation, headers, body);
    if (failure && !failure.status) return response.destroy();
    const reply = failure
      ? refusal(failure.status, failure.message ?? "Server Error", failure.errors)
      : await perform(operation, headers, body);
    const json = JSON.stringify(operation.complete(reply.status, reply.body));
    violations.push(...operation.checkResponse(reply.status, JSON.parse(json)));
    response
      .writeHead(reply.status, { "content-type": "application/json; charset=utf-8", ...failure?.headers })
      .end(json);
  }

  /** The two mutations that change a draft. */
  function serveGraphql({ method, url: path, headers }, input, response) {
    const body = JSON.parse(input.toString());
    requests.push({ operation: "graphql", method, path, headers, body });
    const [, mutation] = /^mutation\(\$id: ID!\) \{ (\w+)\(input: \{ pullRequestId: \$id \}\)/.exec(body.query) ?? [];
    const draft = { convertPullRequestToDraft: true, markPullRequestReadyForReview: false }[mutation];
    const pull = pulls.find((each) => present(each).node_id === body.variables.id);
    if (draft === undefined || !pull || !hasToken(headers)) throw new Error("not a mutation that is served");
    const failure = takeFailure("graphql");
    if (!failure) pull.draft = draft;
    const errors = failure && [{ message: failure.message }];
    response
      .writeHead(200, { "content-type": "application/json; charset=utf-8" })
      .end(JSON.stringify({ data: { [mutation]: failure ? null : { clientMutationId: null } }, errors }));
  }

  async function serveGit({ method, url: path, headers }, input, response) {
    requests.push({ operation: "git", method, path, headers });
    const login = Buffer.from(headers.authorization?.replace(/^basic /i, "") ?? "", "base64").toString();
    if (!login.endsWith(`:${token}`))
      return response.writeHead(401, { "www-authenticate": 'Basic realm="GitHub"' }).end();
    const { pathname, search } = new URL(url + path);
    const env = {
      ...gitEnv,
      GIT_PROJECT_ROOT: root,
      GIT_HTTP_EXPORT_ALL: "1",
      GIT_PROTOCOL: headers["git-protocol"],
      HTTP_CONTENT_ENCODING: headers["content-encoding"],
      CONTENT_TYPE: headers["content-type"],
      REMOTE_USER: "x-access-token",
      REQUEST_METHOD: method,
      PATH_INFO: pathname,
      QUERY_STRING: search.slice(1),
    };
    const options = { env, input, encoding: "buffer", stripFinalNewline: false, reject: false };
    const output = Buffer.from((await git(["http-backend"], options)).stdout);
    const end = output.indexOf("\r\n\r\n");
    const lines = output.subarray(0, end).toString().split("\r\n");
    const { Status = "200", ...fields } = Object.fromEntries(lines.map((line) => line.split(": ")));
    response.writeHead(Number.parseInt(Status, 10), fields).end(output.subarray(end + 4));
  }

  const server = createServer(async (request, response) => {
    const input = await buffer(request).catch(() => null);
    if (!input) return;
    try {
      if (request.url === "/api/graphql") serveGraphql(request, input, response);
      else await (request.url.startsWith(`${API_PATH}/`) ? serveApi : serveGit)(request, input, response);
    } catch (error) {
      violations.push(`${request.method} ${request.url}: ${error.message}`);
      response.writeHead(400).end();
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${server.address().port}`;

  return {
    url,
    env: { GITHUB_API_URL: url + API_PATH, GH_TOKEN: token },
    pulls,
    issues,
    comments,
    requests,
    violations,
    /** `dir` is the bare repository that is served. */
    async createRepo(owner: string, name: string, fromLocalRepo: string) {
      const dir = join(root, owner, `${name}.git`);
      await git(["clone", "--quiet", "--bare", "--", fromLocalRepo, dir]);
      repos.push(`${owner}/${name}`);
      return { cloneUrl: `${url}/${owner}/${name}.git`, dir };
    },
    failNext(failure: Failure) {
      failures.push(...Array(failure.times ?? 1).fill(failure));
    },
    async close() {
      server.closeAllConnections();
      await new Promise((resolve) => server.close(resolve));
      await rm(root, { recursive: true, force: true });
    },
  };
}
