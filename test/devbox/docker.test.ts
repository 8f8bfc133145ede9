import { createHash } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { create as tar } from "tar";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { type Box, BoxDiedError } from "../../activities/devbox/box.ts";
import { connectEngine } from "../../activities/devbox/docker/engine.ts";
import { exec } from "../../activities/devbox/docker/exec.ts";
import { runOnce } from "../../activities/devbox/docker/image.ts";
import { sshAgent } from "../../activities/devbox/docker/ssh.ts";
import { mountTool } from "../../activities/devbox/docker/toolbox.ts";
import { createDockerKind } from "../../activities/devbox/docker.ts";
import { InputError } from "../../domain/errors.ts";
import { AGENT_CLI_VERSIONS } from "../../infra/agent-clis.ts";
import { dockerHost, hasDocker, images } from "../support/docker.ts";
import { eventually } from "../support/patience.ts";
import { writeFiles } from "../support/pawl.ts";
import {
  dockerCli,
  isRunning,
  listen,
  newKey,
  node,
  request,
  scratchKind,
  sh,
  spec,
  started,
  uniqueSeconds,
} from "./support.ts";

async function refusalOf(work: Promise<unknown>): Promise<string> {
  const error = await work.catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  return error.message;
}

const inspect = (name: string) => JSON.parse(dockerCli("inspect", name))[0];

function ownersContainer(image: string, ...flags: string[]): string {
  const id = dockerCli("run", "-d", "--init", "--network=none", ...flags, image, "sleep", "infinity");
  onTestFinished(() => void dockerCli("rm", "-f", id));
  return id;
}

describe.skipIf(!hasDocker)("the docker kind", () => {
  const { home, env, kind, anotherWorker, cleanUp } = scratchKind("docker", { SHARED: "from-the-worker" });
  afterAll(cleanUp);

  describe("preparing", () => {
    it("names both ways on when no engine answers", async () => {
      const away = createDockerKind({ home, env: { DOCKER_HOST: `unix://${home}/none.sock` } });
      expect(await refusalOf(away.prepare(spec(), []))).toMatch(
        /Start Docker or set DOCKER_HOST.*kind: local.*no isolation/,
      );
    });

    it("follows the current Docker context", async () => {
      const meta = join(home, "config/contexts/meta", createHash("sha256").update("mine").digest("hex"));
      mkdirSync(meta, { recursive: true });
      writeFileSync(join(meta, "meta.json"), JSON.stringify({ Endpoints: { docker: { Host: dockerHost } } }));
      writeFileSync(join(home, "config/config.json"), JSON.stringify({ currentContext: "mine" }));
      const own = createDockerKind({
        home,
        env: { ...env, DOCKER_HOST: undefined, DOCKER_CONFIG: join(home, "config") },
      });
      expect(await own.prepare(spec(), [])).toBe(inspect(images.node).Id);
    });

    /** An environment whose `ssh` is this script, with the remote command as its arguments. */
    function behindSsh(script) {
      const ssh = `#!/bin/sh\nuntil [ "$1" = ssh://far ]; do shift; done\nshift\n${script}\n`;
      const PATH = `${writeFiles(mkdtempSync(join(home, "far-")), { ssh })}:${process.env.PATH}`;
      return { DOCKER_HOST: "ssh://far", PATH, HOME: home };
    }

    it("loses no output over ssh when its reader is late", async () => {
      const docker = await connectEngine(behindSsh(`DOCKER_HOST=${dockerHost} exec "$@"`));
      const container = docker.getContainer(ownersContainer(images.bare));
      const { stdout } = await exec(container, ["head", "-c", "200000", "/dev/zero"]);
      await sleep(2000);
      expect((await buffer(stdout)).length).toBe(200_000);
    });

    it("says why ssh failed, and ends one that hangs", async () => {
      const refused = behindSsh("echo Host key verification failed. >&2; exit 255");
      expect(await refusalOf(connectEngine(refused))).toContain("ssh://far: Host key verification failed.");
      const socket = sshAgent("ssh://far", behindSsh("echo $$; exec sleep 3000")).createConnection({});
      const pid = Number(`${await once(socket, "data")}`);
      socket.destroy();
      await eventually(() => expect(() => process.kill(pid, 0)).toThrow("ESRCH"));
    });

    it("sees a pull that fails after it began", async () => {
      const engine = createServer((req, res) => {
        if (req.url.startsWith("/images/create")) res.end('{"status":"Pulling"}\n{"error":"no space left"}\n');
        else res.writeHead(req.url.startsWith("/images") ? 404 : 200).end("[]");
      });
      const own = createDockerKind({ home, env: { DOCKER_HOST: `tcp://127.0.0.1:${await listen(engine)}` } });
      expect(await refusalOf(own.prepare(spec({ image: "absent" }), []))).toMatch(
        /absent.*no space left.*devbox.image/,
      );
    });

    it.each([
      ["/usr/bin/git", /has no git/],
      ["/bin/sh", /cannot run sh/],
    ])("refuses an image without %s", async (program, message) => {
      const container = ownersContainer(images.bare);
      dockerCli("exec", container, "rm", program);
      const image = dockerCli("commit", container);
      onTestFinished(() => void dockerCli("rmi", image));
      expect(await refusalOf(kind.prepare(spec({ image }), []))).toMatch(message);
    });

    it.each([
      [{ image: "../containers/x" }, /devbox.image/],
      [{ runtime: "no-such-runtime" }, /no runtime named no-such-runtime.*runc/],
      [{ network: "no-such-network" }, /does not exist.*--internal/],
      [{ network: "host" }, /unsafeAllowHostRoute/],
      [{ container: "no-such-container" }, /does not exist/],
    ])("refuses %j", async (settings, message) => {
      expect(await refusalOf(kind.prepare(spec(settings), []))).toMatch(message);
    });

    it("accepts a route to the host only when told that it is unsafe", async () => {
      await expect(kind.prepare(spec({ network: "host", unsafeAllowHostRoute: true }), [])).resolves.toMatch(
        /^sha256:/,
      );
    });
  });

  describe("a box", () => {
    let box: Box;
    beforeAll(async () => {
      box = await kind.create(request({ spec: spec({ env: ["SHARED"], maxProcesses: 64, runtime: "runc" }) }));
    });

    it("is confined, with nothing of the worker's in its configuration", async () => {
      const { HostConfig, Mounts, Config } = inspect(box.id);
      expect(HostConfig).toMatchObject({ Init: true, Memory: 1024 ** 3, PidsLimit: 64, Runtime: "runc" });
      expect(Mounts).toEqual([]);
      expect(JSON.stringify(Config)).not.toContain("from-the-worker");
      const { stdout } = await sh(box, "id -u; grep -E 'CapBnd|NoNewPrivs' /proc/self/status");
      expect(stdout).toMatch(/^1000\nCapBnd:\s0+\nNoNewPrivs:\s1$/);
      expect((await node(box, "console.log(Object.keys(os.networkInterfaces()) + os.userInfo().homedir)")).stdout).toBe(
        `lo${box.home}`,
      );
    });

    it("sweeps away a process that left no trace of its parent, and one that keeps forking", async () => {
      const seconds = uniqueSeconds();
      await sh(box, `env -i setsid -f sh -c 'setsid -f sleep ${seconds}'; sleep 0.1`, { sweep: true });
      expect(await isRunning(box, seconds)).toBe(false);
      const hopper = "hop() { [ $1 -gt 0 ] && hop $(($1 - 1)) & }; hop 900";
      await sh(box, `env -i setsid -f sh -c '${hopper}'; sleep 0.02`, { sweep: true });
      expect(
        (await sh(box, "exec ps -A -o stat=,comm=")).stdout.split("\n").filter((line) => line[0] !== "Z"),
      ).toHaveLength(4);
    });

    it("has no process that an agent tidying up by name would take for its own", async () => {
      expect((await sh(box, "ps -A -o comm=")).stdout).not.toMatch(/node|sleep/);
    });

    it("dies when a command writes into the channel, and reports no status", async () => {
      const own = await kind.create(request());
      const forging = sh(own, "head -c 500000 /dev/zero | tr '\\0' '\\377' >/proc/$PPID/fd/1");
      await expect(forging).rejects.toThrow(BoxDiedError);
    });

    it("is stopped while suspended", async () => {
      await kind.suspend(box);
      expect([box.alive, inspect(box.id).State.Running]).toEqual([false, false]);
    });
  });

  describe("the proxy", () => {
    const client = (method: string, path: string) => `
      const { hostname, port } = new URL(process.env.HTTPS_PROXY);
      http.request({ hostname, port, method: "${method}", path: "${path}", agent: false })
        .on("response", (res) => { console.log(res.statusCode); res.pipe(process.stdout); })
        .on("connect", (res, socket, head) => {
          console.log(res.statusCode, String(head));
          if (res.statusCode === 200) socket.write("GET / HTTP/1.0\\r\\n\\r\\n");
          socket.pipe(process.stdout);
        }).end()`;

    it("reaches a listed host and port, and no other server on the host", async () => {
      let intrusions = 0;
      const open = await listen(createServer((_req, res) => res.end("a package")));
      const closed = await listen(createServer().on("connection", () => intrusions++));
      const box = await kind.create(request({ spec: spec({ allowHosts: [`127.0.0.1:${open}`] }) }));
      const ask = async (method: string, path: string) => (await node(box, client(method, path))).stdout;

      expect(await ask("GET", `http://127.0.0.1:${open}/`)).toBe("200\na package");
      expect(await ask("CONNECT", `127.0.0.1:${open}`)).toMatch(/^200.*a package$/s);
      for (const host of ["127.0.0.1", "localhost", "2130706433", "[::ffff:127.0.0.1]"]) {
        expect(await ask("GET", `http://${host}:${closed}/`)).toMatch(/^403.*devbox.allowHosts/s);
        expect(await ask("CONNECT", `${host}:${closed}`)).toMatch(/^403.*devbox.allowHosts/s);
      }
      const direct = `net.connect(${closed}, "127.0.0.1").on("error", (error) => console.log(error.code))`;
      expect((await node(box, direct)).stdout).toBe("ECONNREFUSED");
      expect(intrusions).toBe(0);
    });
  });

  describe("a snapshot", () => {
    it("hands what root installed to the box user, and keeps the box's settings out of the image", async () => {
      const key = newKey();
      const settings = { spec: spec({ image: images.python, env: ["SHARED"] }), loopId: "secret-loop" };
      const install = await kind.create(request({ ...settings, purpose: "install" }));
      const script = `id -u && git init -q && python3 -m venv --without-pip /opt/venv && echo $TOKEN >/etc/token &&
        setpriv --reuid=_apt --regid=nogroup --clear-groups true`;
      expect(await sh(install, script, { env: { TOKEN: "s3cr3t-t0ken" } })).toMatchObject({ code: 0, stdout: "0" });
      await kind.snapshot(install, key, ["s3cr3t-t0ken"]);

      const grader = await kind.create(request({ ...settings, purpose: "grader", snapshot: key }));
      const use = "id -u && git status -s && touch /opt/venv/bin/new && cat /etc/token && stat -c %u /tmp /usr/bin/git";
      expect((await sh(grader, use)).stdout).toBe("1000\nxxxxxxxxxxxx\n0\n0");
      const { Config } = inspect(inspect(grader.id).Image);
      expect(Config.Env).toEqual(inspect(images.python).Config.Env);
      expect(JSON.stringify(Config)).not.toContain("secret-loop");

      const again = await kind.create(request({ ...settings, purpose: "install", snapshot: key }));
      expect((await sh(again, "git status -s && touch new")).code).toBe(0);
    });
  });

  describe("the toolbox", () => {
    it("brings Node and both agent CLIs, read-only, to an image that has none", async () => {
      const wanted = request({ spec: spec({ image: images.bare }), engines: ["claude", "codex"] });
      await kind.prepare(wanted.spec, wanted.engines);
      const box = await anotherWorker().attach((await kind.create(wanted)).id, wanted);
      expect((await node(box, "console.log(6 * 7)")).stdout).toBe("42");
      for (const cli of ["claude", "codex"] as const) {
        expect((await sh(box, "", { argv: [...box.agentArgv(cli), "--version"] })).stdout).toContain(
          AGENT_CLI_VERSIONS[cli],
        );
      }
      expect(inspect(box.id).Mounts.map(({ Type, RW }) => [Type, RW])).toEqual(Array(3).fill(["volume", false]));
    });

    it("publishes one whole volume, whatever fails or races", async () => {
      const docker = await connectEngine(env);
      const key = `test-${newKey()}`;
      const volumes = () => dockerCli("volume", "ls", "-q", "-f", `name=${key}`).split("\n").filter(Boolean);
      onTestFinished(() => void dockerCli("volume", "rm", ...volumes()));
      writeFileSync(join(home, "tool"), "#!/bin/sh\necho whole", { mode: 0o755 });
      const tool = (ending: () => string) => ({
        name: "node" as const,
        key,
        deliver: (unpack) => unpack(Readable.from(tar({ cwd: home }, ["tool"]))).then(ending),
      });
      const mount = (ending = () => "tool") => mountTool(docker, tool(ending), images.bare);

      await expect(mount(() => expect.fail("cut short"))).rejects.toThrow("cut short");
      expect(volumes()).toEqual([]);
      const [first, second] = await Promise.all([mount(), mount()]);
      expect(second).toEqual(first);
      expect(volumes()).toHaveLength(2);

      dockerCli("volume", "rm", first.mount.Source);
      const refilled = await mount();
      expect((await runOnce(docker, images.bare, [refilled.path], [refilled.mount])).stdout).toBe("whole\n");
    });
  });

  describe("the owner's container", () => {
    it("lends a folder to the maker, and is left as it was", async () => {
      const container = ownersContainer(images.bare, "--user=4321", "--cap-drop=ALL");
      const wanted = request({ spec: spec({ container }), loopId: "guest", snapshot: newKey() });
      const [owners, ours] = [uniqueSeconds(), uniqueSeconds()];
      dockerCli("exec", "-d", container, "sleep", owners);
      await kind.prepare(wanted.spec, wanted.engines);

      const box = await kind.create(wanted);
      expect((await sh(box, "ls -A; id -u; node -p 1; touch kept", { sweep: true })).stdout).toBe("4321\n1");
      await started(box, `echo ready; sleep ${ours}`);
      const taken = await anotherWorker().attach(box.id, wanted);
      expect([await isRunning(taken, owners), await isRunning(taken, ours)]).toEqual([true, false]);
      await kind.suspend(taken);
      expect((await sh(await kind.attach(box.id, wanted), `ls; sleep ${ours} &`)).stdout).toBe("kept");

      await anotherWorker().destroyAll((loopId) => loopId === "guest");
      const left = dockerCli("exec", container, "sh", "-c", "ls -A /var/tmp; ps -A -o args=");
      expect(left).toContain(owners);
      expect(left).not.toMatch(new RegExp(`${ours}|${box.id}`));
      expect(await kind.attach(box.id, wanted)).toBeNull();
    });

    it("is refused while it is stopped", async () => {
      const container = ownersContainer(images.node);
      dockerCli("kill", container);
      expect(await refusalOf(kind.prepare(spec({ container }), []))).toMatch(/Start it/);
    });
  });
});
