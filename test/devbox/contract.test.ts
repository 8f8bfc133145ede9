import { execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { createServer } from "node:http";
import { dirname } from "node:path";
import { PassThrough, Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { type Box, BoxDiedError } from "../../activities/devbox/box.ts";
import { boxProcesses } from "../support/box-processes.ts";
import { dockerHost, hasDocker } from "../support/docker.ts";
import { isRunning, newKey, node, request, scratchKind, sh, spec, started, uniqueSeconds } from "./support.ts";

describe.each(hasDocker ? ["local", "docker"] : ["local"])("a %s box", (name) => {
  const { kind, anotherWorker, cleanUp } = scratchKind(name, { SHARED: "shown", PRIVATE_KEY: "worker-only" });
  let box: Box;
  beforeAll(async () => {
    await kind.prepare(spec(), ["command"]);
    box = await kind.create(request({ spec: spec({ env: ["SHARED", "UNSET"] }) }));
  });
  afterAll(cleanUp);

  describe("running a command", () => {
    it("starts in an empty, writable checkout, with a home, a temp folder and a git identity", async () => {
      const script = `ls -A; pwd; echo $HOME; touch ~/a $TMPDIR/a && git init -q && git commit -qm x --allow-empty &&
        git log --format='%an <%ae> %cn <%ce>'`;
      expect((await sh(box, script)).stdout).toBe(
        `${box.checkout}\n${box.home}\nPawl <pawl@localhost> Pawl <pawl@localhost>`,
      );
    });

    it("keeps stdout, stderr and the exit status apart", async () => {
      expect(await sh(box, "echo out; echo err >&2; exit 3")).toEqual({
        code: 3,
        signal: null,
        stdout: "out",
        stderr: "err",
      });
      expect(await sh(box, "kill -TERM $$")).toMatchObject({ code: null, signal: "SIGTERM" });
    });

    it("lets it open its stdio by name", async () => {
      const result = await sh(box, "cat /dev/stdin >/dev/stdout; echo err >/dev/stderr", { stdin: "in" });
      expect(result).toMatchObject({ code: 0, stdout: "in", stderr: "err" });
    });

    it.each([[["no-such-program"]], [["/"]], [["a\0b"]], [[]], [["sh", "x".repeat(3_000_000)]]])(
      "gives 127 and a cause for a program that cannot start (%#)",
      async (argv) => {
        const result = await sh(box, "", { argv, stdin: "unread" });
        expect(result.code).toBe(127);
        expect(result.stderr).not.toBe("");
      },
    );

    it("shows it only the variables that were named, and none from an earlier command", async () => {
      expect((await sh(box, "echo $ONCE", { env: { ONCE: "for-one" } })).stdout).toBe("for-one");
      const { stdout } = await sh(box, "env; cat /proc/$PPID/environ");
      expect(stdout).toContain("SHARED=shown");
      expect(stdout).not.toMatch(/worker-only|for-one|UNSET|DOCKER_HOST|VITEST/);
    });

    it("carries binary input and output intact, whole or streamed", async () => {
      const bytes = randomBytes(5_000_000);
      for (const stdin of [bytes, Readable.from([bytes.subarray(0, 7), bytes.subarray(7)])]) {
        const hash = createHash("sha256");
        await box.run({ argv: ["cat"], stdin, onStdout: (chunk) => hash.update(chunk) });
        expect(hash.digest("hex")).toBe(createHash("sha256").update(bytes).digest("hex"));
      }
    });

    it("streams input while it runs, and does not wait for input that it never reads", async () => {
      const stdin = new PassThrough();
      const { exit } = await started(box, "echo ready; read line; exit $line", { stdin });
      stdin.write("7\n");
      expect((await exit).code).toBe(7);
      expect((await sh(box, "true", { stdin: Readable.from([Buffer.alloc(20_000_000)]) })).code).toBe(0);
    });

    it("kills it when its input breaks off, so that a part never passes for the whole", async () => {
      const stdin = new PassThrough();
      const { exit } = await started(box, "echo ready; cat", { stdin });
      stdin.destroy(new Error("broken"));
      expect((await exit).signal).toBe("SIGKILL");
    });

    it("holds it back while its output is not taken, and serves other commands meanwhile", async () => {
      let release: () => void;
      const held = new Promise<void>((resolve) => {
        release = resolve;
      });
      let size = 0;
      const exit = box.run({
        argv: ["sh", "-c", "head -c 50000000 /dev/zero; touch flooded"],
        onStdout(chunk) {
          size += chunk.length;
          return held;
        },
      });
      await sleep(500);
      expect((await sh(box, "test -e flooded")).code).toBe(1);
      release();
      await exit;
      expect(size).toBe(50_000_000);
    });

    it("resolves with all its output though a background child holds the pipes", async () => {
      const seconds = uniqueSeconds();
      const { stdout } = await sh(box, `sleep ${seconds} & seq 100000`);
      expect(stdout.endsWith("\n99999\n100000")).toBe(true);
      expect(await isRunning(box, seconds)).toBe(true);
    });

    it("runs many at once without mixing them up", async () => {
      const numbers = Array.from({ length: 40 }, (_, n) => n);
      const results = await Promise.all(numbers.map((n) => sh(box, `cat; exit ${n}`, { stdin: `${n}`, sweep: true })));
      expect(results.map(({ code, stdout }) => [code, stdout])).toEqual(numbers.map((n) => [n, `${n}`]));
    });

    it("kills it and passes the error on when a listener throws", async () => {
      const onStdout = () => Promise.reject(new Error("listener"));
      await expect(box.run({ argv: ["yes"], onStdout })).rejects.toThrow("listener");
      expect(box.alive).toBe(true);
    });

    it("never takes a gate that a signal killed for one that passed", async () => {
      const grader = await kind.create(request({ purpose: "grader" }));
      const gate = async (script: string) => (await sh(grader, script, { sweep: true })).code;
      for (const code of [0, 1, 199, 255]) expect(await gate(`exit ${code}`)).toBe(code);
      expect(await gate("kill -34 $$")).not.toBe(0);
      expect(await gate("kill -34 $PPID")).not.toBe(0);
      expect((await grader.run({ argv: ["no-such-program"], sweep: true })).code).toBe(127);
    });

    it("does not open the helper's inspector on SIGUSR1", async () => {
      const sockets = "ls -l /proc/$PPID/fd | grep -c socket";
      const { stdout } = await sh(box, `${sockets}; kill -USR1 $PPID; sleep 0.3; ${sockets}`);
      const [before, after] = stdout.split("\n");
      expect(after).toBe(before);
    });
  });

  describe("stopping", () => {
    const daemon = (seconds: string) =>
      `node -e 'require("child_process").spawn("sleep", ["${seconds}"], { detached: true, stdio: "ignore" }).unref()'`;

    it("sweeps away daemons and children with no environment, and spares a command that still runs", async () => {
      const [detached, bare, other] = [uniqueSeconds(), uniqueSeconds(), uniqueSeconds()];
      const stop = new AbortController();
      const { exit } = await started(box, `echo ready; sleep ${other}`, { signal: stop.signal });
      await sh(box, `env -i /bin/sleep ${bare} & ${daemon(detached)}`, { sweep: true });
      expect([await isRunning(box, detached), await isRunning(box, bare)]).toEqual([false, false]);
      expect(await isRunning(box, other)).toBe(true);
      stop.abort();
      expect((await exit).signal).toBe("SIGKILL");
    });

    it("sends the stop signal first, and kills what is left once the command has gone", async () => {
      const seconds = uniqueSeconds();
      const stop = new AbortController();
      const script = `trap 'exit 42' INT; ${daemon(seconds)}; echo ready; while :; do sleep 0.05; done`;
      const { exit } = await started(box, script, {
        signal: stop.signal,
        stopSignal: "SIGINT",
        graceMs: () => 600_000,
      });
      stop.abort();
      expect((await exit).code).toBe(42);
      expect(await isRunning(box, seconds)).toBe(false);
    });

    it("kills a command that sits out its grace", async () => {
      const stop = new AbortController();
      const options = { signal: stop.signal, stopSignal: "SIGTERM", graceMs: () => 50 } as const;
      const { exit } = await started(box, "trap '' TERM; echo ready; sleep 3000", options);
      stop.abort();
      expect((await exit).signal).toBe("SIGKILL");
    });

    it("honours a stop that comes before or with the start", async () => {
      await sh(box, "touch never", { signal: AbortSignal.abort() });
      expect((await sh(box, "test -e never")).code).toBe(1);
      const stop = new AbortController();
      const exit = sh(box, "sleep 3000", { signal: stop.signal, stdin: "x".repeat(1_000_000) });
      stop.abort();
      expect((await exit).signal).toBe("SIGKILL");
    });
  });

  describe("forwarding a port", () => {
    it("lets the answer follow the end of the question", async () => {
      const { port, close } = await box.forward(async (socket) => {
        const question = await text(socket.pipe(new PassThrough()));
        socket.end(`${question.length}`);
      });
      const client = `require("net").connect(${port}, "127.0.0.1").end("x".repeat(3e6)).pipe(process.stdout)`;
      expect((await node(box, client)).stdout).toBe("3000000");
      close();
    });

    it("serves HTTP over more connections than are open at once, however they end", async () => {
      const server = createServer((req, res) => {
        if (req.url === "/drop") req.socket.destroy();
        else res.end(Buffer.from("hello"));
      });
      const { port, close } = await box.forward((socket) => server.emit("connection", socket));
      const client = `
        const get = (path) => new Promise((done) => require("http")
          .get({ host: "127.0.0.1", port: ${port}, path, agent: false }, (res) => res.on("data", done)).on("error", done));
        const many = (path) => Promise.all(Array.from({ length: 400 }, () => get(path)));
        (async () => {
          for (let round = 0; round < 4; round++) await many("/drop");
          console.log([...new Set((await many("/")).map(String))].join());
        })()`;
      expect((await node(box, client)).stdout).toBe("hello");
      close();
    });

    it("drops its connections and stops listening when closed", async () => {
      const forward = await box.forward((socket) => socket.once("data", () => forward.close()));
      const client = `require("net").connect(${forward.port}, "127.0.0.1").on("error", (e) => console.log(e.code)).resume().write("x")`;
      await node(box, client);
      expect((await node(box, client)).stdout).toBe("ECONNREFUSED");
    });

    it("tells the worker when the box's end goes away", async () => {
      let closed: Promise<unknown>;
      const { port, close } = await box.forward((socket) => {
        closed = new Promise((resolve) => socket.on("close", resolve));
        Readable.from(
          (function* () {
            for (;;) yield Buffer.alloc(65536);
          })(),
        ).pipe(socket);
      });
      await node(box, `require("net").connect(${port}, "127.0.0.1").once("data", () => process.exit())`);
      await expect(closed).resolves.toBeUndefined();
      close();
    });
  });

  describe("its life", () => {
    it("rejects with BoxDiedError when its helper dies, and can be attached to again", async () => {
      const own = await kind.create(request());
      const seconds = uniqueSeconds();
      await expect(sh(own, `touch kept; kill -KILL $PPID; sleep ${seconds}`)).rejects.toThrow(BoxDiedError);
      expect(own.alive).toBe(false);
      await expect(sh(own, "true")).rejects.toThrow(BoxDiedError);
      const again = await kind.attach(own.id, request());
      expect((await sh(again, "ls")).stdout).toBe("kept");
      expect(await isRunning(again, seconds)).toBe(false);
    });

    it("passes to another worker, with its files and without its processes", async () => {
      const own = await kind.create(request());
      const seconds = uniqueSeconds();
      const { exit } = await started(own, `touch kept; echo ready; sleep ${seconds}`);
      const taken = await anotherWorker().attach(own.id, request());
      await exit.catch(() => {});
      expect(await isRunning(taken, seconds)).toBe(false);
      await kind.suspend(taken);
      expect((await sh(await kind.attach(own.id, request()), "ls")).stdout).toBe("kept");
    });

    function helpersIn({ id, checkout }) {
      if (name === "local") return boxProcesses([dirname(checkout)]).filter(({ isHelper }) => isHelper).length;
      const programs = execFileSync("docker", ["-H", dockerHost, "top", id, "-o", "pid,comm"], { encoding: "utf8" });
      return programs.match(/pawl-helper/g)?.length ?? 0;
    }

    it.runIf(process.platform === "linux")(
      "rests with no helper, and opens again with the same files and variables",
      async () => {
        const own = await kind.create(request());
        const variables = async (of) =>
          (await sh(of, "", { argv: ["env"] })).stdout.replace(/PAWL_PROCESS=.*|:\d+/g, "");
        const before = await variables(own);
        await sh(own, "touch kept");
        const reopen = await kind.rest(own);
        await expect(sh(own, "true")).rejects.toThrow(BoxDiedError);
        // Time enough for a helper that did not wait for its cue to show.
        await sleep(500);
        expect(helpersIn(own)).toBe(0);
        const again = await reopen();
        expect((await sh(again, "ls")).stdout).toBe("kept");
        expect(helpersIn(again)).toBe(1);
        expect((await variables(again)).split("\n").sort()).toEqual(before.split("\n").sort());
      },
    );

    it("does not open again if it was destroyed while it rested", async () => {
      const own = await kind.create(request());
      const reopen = await kind.rest(own);
      await kind.destroy(own);
      await expect(reopen()).rejects.toThrow(/The box is gone|ENOENT/);
    });

    it("is destroyed by its loop, from any worker, twice if need be", async () => {
      const doomed = await kind.create(request({ loopId: "doomed" }));
      await sh(doomed, "mkdir -p ~/mod/pkg && touch ~/mod/pkg/a && chmod -R a-w ~/mod");
      await anotherWorker().destroyAll(async (loopId) => loopId === "doomed");
      expect(await kind.attach(doomed.id, request())).toBeNull();
      await Promise.all([kind.destroy(doomed), kind.destroy(doomed)]);
      expect((await sh(box, "true")).code).toBe(0);
      expect(await kind.attach("../..", request())).toBeNull();
    });
  });

  describe("snapshots", () => {
    it("give each box its own copy, with modes, links and times, and with no secret", async () => {
      const [installed, built] = [newKey(), newKey()];
      const install = await kind.create(request({ purpose: "install" }));
      const script = `printf 'a %s b' $TOKEN | tee ~/.npmrc $TMPDIR/left >file; chmod 550 file; ln -s $PWD/file link
        { head -c 1048570 /dev/zero; printf $TOKEN; } >big; touch -t 200101010000 file stamp; sleep 3000 &`;
      await sh(install, script, { env: { TOKEN: "s3cr3t-t0ken" } });
      expect(await kind.hasSnapshot(installed)).toBe(false);
      await kind.snapshot(install, installed, ["s3cr3t-t0ken", "", "a"]);
      expect([install.alive, await kind.hasSnapshot(installed)]).toEqual([false, true]);

      const setup = await kind.create(request({ purpose: "setup", snapshot: installed }));
      await sh(setup, "echo built >output");
      await kind.snapshot(setup, built, []);

      const graders = [1, 2].map(() => kind.create(request({ purpose: "grader", snapshot: built })));
      const [first, second] = await Promise.all(graders);
      expect((await sh(first, "echo changed >output")).code).toBe(0);
      const look = `cat output; cat link; echo; readlink link; ls -l file | cut -c1-10; find file -newer stamp
        ls -A $TMPDIR; grep -rl s3cr3t . ~; tail -c 12 big`;
      expect((await sh(second, look)).stdout).toBe(
        `built\na xxxxxxxxxxxx b\n${second.checkout}/file\n-r-xr-x---\nxxxxxxxxxxxx`,
      );
      await Promise.all([kind.destroy(first), kind.destroy(second)]);

      await kind.pruneSnapshots(3600_000);
      expect(await kind.hasSnapshot(built)).toBe(true);
      await kind.pruneSnapshots(0);
      expect([await kind.hasSnapshot(installed), await kind.hasSnapshot(built)]).toEqual([false, false]);
    });

    it("take only hex keys", async () => {
      await expect(kind.hasSnapshot("../x")).rejects.toThrow("hex");
    });
  });
});
