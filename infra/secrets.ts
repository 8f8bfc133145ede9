import { type Agent, type DevBoxSpec, mcpVariables } from "../domain/spec.ts";
import type { Env } from "./paths.ts";

const KEY_VARIABLES = [
  ...["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY", "CODEX_API_KEY"],
  ...["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_CLOUD_ACCESS_TOKEN"],
  ...["COPILOT_GITHUB_TOKEN", "OPENCODE_API_KEY", "OPENCODE_AUTH_CONTENT"],
  ...["GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
  ...["GITEA_TOKEN", "FORGEJO_TOKEN", "GITLAB_TOKEN"],
];
const ADDRESS_VARIABLES = ["ANTHROPIC_BASE_URL", "OPENAI_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "DOCKER_HOST"];
const PROXY_VARIABLES = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"];
const FORGE_VARIABLES = [
  ...["GITHUB_API_URL", "GH_HOST", "GITEA_URL", "GITEA_INSTANCE_URL", "FORGEJO_URL"],
  ...["GITLAB_URL", "GITLAB_HOST", "GITLAB_URI", "GL_HOST", "GIT_SSH_COMMAND", "SSH_AUTH_SOCK"],
];

/** A loop may pass plain settings too, such as a registry's address, and those belong in commits and logs. */
const SECRET_NAME = /TOKEN|SECRET|PASSW|PASSPHRASE|CREDENTIAL|AUTH(?!_SOCK$)|KEY|_PAT$|_PASS$|_PWD$/i;

type Passed = Pick<DevBoxSpec, "env" | "installEnv">;

/** The variables whose values in the worker's environment decide how a loop runs. */
export function workerVariables(devbox?: Passed, maker?: Agent): string[] {
  return [
    ...KEY_VARIABLES,
    ...ADDRESS_VARIABLES,
    ...PROXY_VARIABLES,
    ...FORGE_VARIABLES,
    ...(devbox?.env ?? []),
    ...(devbox?.installEnv ?? []),
    ...mcpVariables(maker),
  ];
}

/** The values among those that must never be shown: whole ones by their name, and the passwords in URLs. */
export function secretValues(env: Env, devbox?: Passed, maker?: Agent): string[] {
  const forServers = mcpVariables(maker);
  return workerVariables(devbox, maker).flatMap((name) => {
    const value = env[name] ?? "";
    return SECRET_NAME.test(name) || forServers.includes(name)
      ? value
      : (/^[\w+]+:\/\/[^/:@]*:([^/@]+)@/.exec(value)?.[1] ?? []);
  });
}
