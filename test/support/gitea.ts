import { once } from "node:events";
import { chownSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { execa } from "execa";
import { eventually } from "./patience.ts";
import { git } from "./pawl.ts";

const NOBODY = 65_534;
const PASSWORD = "only-for-tests";

const binary = ["/opt/pawl-ci/gitea/bin", ...process.env.PATH.split(delimiter)]
  .map((dir) => join(dir, "gitea"))
  .find(existsSync);

export const hasGitea = binary !== undefined;

if (!hasGitea) {
  if (process.env.CI) throw new Error("CI never skips the Gitea tests. Source .ci/install/gitea.sh first.");
  process.stderr.write("There is no gitea on PATH, so the Gitea tests are skipped.\n");
}

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

const settings = (port, sshPort) => `
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${port}
ROOT_URL = http://127.0.0.1:${port}/
OFFLINE_MODE = true
DISABLE_SSH = ${!sshPort}
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_DOMAIN = 127.0.0.1
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = ${sshPort ?? 22}
SSH_SERVER_HOST_KEYS = host-key
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[oauth2]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
`;

/**
 * A real Gitea on loopback. `env` lets a worker in as `acme`, its administrator, who owns every repository.
 * `api(method, path, body)` calls it as that user, and `addUser` gives the same function for another.
 */
export async function startGitea({ ssh = false } = {}) {
  const dir = mkdtempSync(join(tmpdir(), "pawl-gitea-"));
  const [port, sshPort] = await freePorts(ssh ? 2 : 1);
  const url = `http://127.0.0.1:${port}`;
  // Gitea refuses to run as root.
  const user = process.getuid() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
  const options = { ...user, cwd: dir, extendEnv: false, env: { PATH: process.env.PATH, HOME: dir, USER: "git" } };
  const gitea = (args, more = {}) =>
    execa(binary, ["--work-path", dir, "--config", join(dir, "app.ini"), ...args], { ...options, ...more });

  writeFileSync(join(dir, "app.ini"), settings(port, sshPort));
  if (user.uid) for (const path of [dir, join(dir, "app.ini")]) chownSync(path, NOBODY, NOBODY);
  // Gitea's own would be 4096 bits of RSA, which takes seconds.
  const hostKey = join(dir, "data", "host-key");
  await execa("mkdir", ["data"], options);
  if (ssh) await execa("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-f", hostKey], options);

  const server = gitea(["web"], { reject: false, all: true });
  await Promise.race([
    eventually(() => fetch(`${url}/api/healthz`)),
    server.then(({ all }) => Promise.reject(new Error(`Gitea stopped:\n${all}`))),
  ]);
  const account = ["--username", "acme", "--password", PASSWORD, "--email", "acme@example.com"];
  const { stdout } = await gitea(["admin", "user", "create", "--admin", "--access-token", ...account]);
  const [token] = /\b[0-9a-f]{40}\b/.exec(stdout);

  const apiAs = (name) => async (method, path, body?) => {
    const headers = { authorization: `token ${token}`, "content-type": "application/json", sudo: name };
    const response = await fetch(`${url}/api/v1${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return text ? JSON.parse(text) : null;
  };
  const api = apiAs("acme");

  return {
    url,
    env: { GITEA_URL: url, GITEA_TOKEN: token },
    hostKeyFile: `${hostKey}.pub`,
    sshPort,
    api,
    async addUser(username) {
      const email = `${username}@example.com`;
      await api("POST", "/admin/users", { username, email, password: PASSWORD, must_change_password: false });
      return apiAs(username);
    },
    /** A private repository with every branch of a local one. `path` is its place in the API; `pushUrl` holds a login. */
    async createRepo(name: string, fromLocalRepo: string) {
      const made = await api("POST", "/user/repos", { name, private: true, default_branch: "main" });
      const path = `/repos/acme/${name}`;
      const pushUrl = made.clone_url.replace("//", `//acme:${token}@`);
      await execa("git", ["-C", fromLocalRepo, "push", "--quiet", "--all", pushUrl], {
        extendEnv: false,
        env: { PATH: process.env.PATH },
      });
      // Gitea takes in a push a moment after it has answered.
      await eventually(async () => {
        if ((await api("GET", path)).empty) throw new Error(`${name} is still empty`);
      });
      const bare = join(dir, "data", "gitea-repositories", "acme", `${name}.git`);
      return {
        path,
        pushUrl,
        cloneUrl: made.clone_url,
        sshUrl: made.ssh_url,
        /** Reads the repository as Gitea holds it. */
        git: (...args) => git(dir, "--git-dir", bare, ...args),
      };
    },
    async close() {
      server.kill("SIGKILL");
      await server;
      rmSync(dir, { recursive: true, force: true, maxRetries: 3 });
    },
  };
}
