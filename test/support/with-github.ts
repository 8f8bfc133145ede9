import { afterAll } from "vitest";
import { startGitHub } from "./github.ts";
import { installation } from "./pawl.ts";

/** An installation for the tests of one file, whose worker has a token for a stand-in GitHub. */
export async function installationWithGitHub({ env = {}, ...options } = {}) {
  const github = await startGitHub();
  afterAll(() => github.close());
  return { github, site: installation({ ...options, env: async () => ({ ...github.env, ...env }) }) };
}
