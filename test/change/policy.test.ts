import * as fc from "fast-check";
import { describe, expect, it } from "vitest";
import { globMatcher } from "../../domain/change/glob.ts";
import { checkPolicy, isLowRisk } from "../../domain/change/policy.ts";
import { SEEDED } from "./support.ts";

function check(versions: (string | [string, string | null])[], { approved = [], fileCount = 1, ...policy } = {}) {
  const touched = versions.map((v) => (typeof v === "string" ? { path: v, blob: "1" } : { path: v[0], blob: v[1] }));
  const defaults = { pinned: [], denylist: [], allow: [], lowRisk: [], maxFiles: 100 };
  return checkPolicy({ touched, fileCount, approved, policy: { ...defaults, ...policy } });
}

describe("globMatcher", () => {
  it.each([
    [["test"], ["test", "test/a/.b", "pkg/test/a"], ["tests/a", "latest"]],
    [["test/"], ["test/a", "pkg/test/a"], ["test"]],
    [["./test/**"], ["test/a/b", "test/.a"], ["pkg/test/a"]],
    [["/test"], ["test/a"], ["pkg/test/a"]],
    [["*.snap"], ["a.snap", ".b/c/.d.snap"], ["a.snap/code.js", "a.snapshot"]],
    [["src/*.js"], ["src/a.js"], ["src/a/b.js", "x/src/a.js"]],
    [["app/(shop)/[id]/**"], ["app/(shop)/[id]/page.tsx"], ["app/shop/[id]/page.tsx"]],
    [["c++/$a"], ["c++/$a/b"], ["cc/a/b"]],
    [["docs/", "!docs/api/"], ["docs/a"], ["docs/api/a", "src/a"]],
    [["**"], ["a", ".a/b"], []],
    [["", "!a"], [], ["a", "b"]],
  ])("reads %j", (globs, inside, outside) =>
    expect([...inside, ...outside].filter(globMatcher(globs))).toEqual(inside),
  );

  it("covers a folder's content whatever the names in it", async () => {
    const name = fc
      .string({ unit: fc.constantFrom(...'a.\n\r\u2028"\\*[(! é'), minLength: 1 })
      .filter((text) => !/^\.\.?$/.test(text));
    const [folder, extension] = [globMatcher(["auth/"]), globMatcher(["*.pem"])];
    await fc.assert(
      fc.property(
        name,
        name,
        (a, b) => folder(`${a}/auth/${b}`) && folder(`auth/${a}/${b}`) && extension(`${a}/${b}.pem`),
      ),
      SEEDED,
    );
  });
});

describe("checkPolicy", () => {
  it.each([
    ["denylist", ["src/auth/a.ts", "Deploy/a", "db/migrations/1.sql"]],
    ["secret-file", [".env", "a/.env.local", "prod.env", "auth/a.pem", "id_rsa", ".secrets/a", "secrets/.env.example"]],
    ["ci-workflow", [".github/workflows/ci.yml", ".gitlab-ci.yml"]],
  ])("stops paths under the rule %s", (rule, paths) => {
    expect(check(paths)).toMatchObject(paths.map((path) => ({ rule, path })));
  });

  it("matches whole names and passes templates", () => {
    const paths = [
      "author.ts",
      "auth.ts",
      "oauth/a",
      "bin/deploy",
      ".env.example",
      ".env.local.sample",
      "id_rsa.pub",
      "env.ts",
    ];
    expect(check(paths)).toEqual([]);
  });

  it("adds the owner's entries, which cannot take back a default", () => {
    expect(
      check(["billing/a", "billing/README", "auth/a"], { denylist: ["billing", "!README", "!auth/"] }),
    ).toMatchObject([{ path: "billing/a", detail: "matches billing in policy.denylist" }, { path: "auth/a" }]);
  });

  it("passes what is allowed beforehand", () =>
    expect(check(["auth/a", ".env"], { allow: ["auth", ".env"] })).toEqual([]));

  it("puts the denylist before the size of the change, whose approval lasts", () => {
    const approved = check(["auth/a"], { fileCount: 101 });
    expect(approved.map(({ rule }) => rule)).toEqual(["denylist", "max-files"]);
    expect(check([], { fileCount: 100 })).toEqual([]);
    expect(check([], { fileCount: 900, approved })).toEqual([]);
  });

  it("lets an approval cover a path, but only one content of a secret or a workflow", () => {
    const paths = ["auth/a", ".env", ".github/workflows/a.yml"];
    const approved = check(paths);
    expect(check(paths, { approved })).toEqual([]);
    const edited = check([...paths.map((path) => [path, "2"]), "auth/b"], { approved });
    expect(edited.map(({ path }) => path)).toEqual([".env", ".github/workflows/a.yml", "auth/b"]);
  });

  it("sees a secret that a later commit removes, and takes no approved deletion for approved content", () => {
    expect(check([".env", [".env", null]], { approved: check([[".env", null]]) })).toMatchObject([{ blob: "1" }]);
  });
});

it("calls a change low-risk only when it has paths and all of them match", () => {
  expect(isLowRisk(["docs/a.png", "b.md"], ["docs", "*.md"])).toBe(true);
  expect([isLowRisk(["b.md", "a.js"], ["*.md"]), isLowRisk([], ["*.md"]), isLowRisk(["a"], [])]).toEqual([
    false,
    false,
    false,
  ]);
});
