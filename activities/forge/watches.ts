import type { Env } from "../../infra/paths.ts";
import { forgeOfRemote } from "./forges.ts";
import type { Watch } from "./watch.ts";
import { gitHubWatch } from "./watch-github.ts";
import { gitLabWatch } from "./watch-gitlab.ts";

/** Null if the repository is on no forge that Pawl knows. */
export async function watchFor(repo: string, env: Env, signal?: AbortSignal): Promise<Watch | null> {
  const forge = await forgeOfRemote(repo, env);
  return forge && (forge.site.name === "GitLab" ? gitLabWatch : gitHubWatch)(forge.site, forge.path, signal);
}

/** Every forge ends a pull request's address with it. */
export function pullNumber(url: string | null): number | null {
  return Number(url?.split("/").at(-1)) || null;
}
