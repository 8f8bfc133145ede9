// What a running loop holds, with every agent in the middle of its turn.
import { tmpdir } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { execa } from "execa";
import { startPeer } from "./peer.js";
import { commandOf, family, parentOf, pssMiB, stackPids } from "./processes.js";
import { redLoop, standIn } from "./stand-in.js";
import { DOCKER, IMAGE, makeRepo, repeat, report, size, until, withInstallation } from "./support.js";

const LOOPS = size(50, 2);
/** V8 gives back its start-up heap only after some idle seconds. Sooner, the peer seems to hold twice as much. */
const SETTLE_MS = size(45_000, 1000);
const AGENT = "sleep 599";
const job = { script: standIn(`exec ${AGENT}`), turns: 1 };

const isAgent = (pid) => commandOf(pid) === AGENT;
const perLoop = (pids) => pssMiB(pids.filter((pid) => !isAgent(pid))) / LOOPS;

/** The shim of each running container of this run. It is the parent of the first process, and of every exec. */
async function shimPids() {
  const { stdout: ids } = await execa("docker", ["ps", "--quiet", `--filter=label=${IMAGE}`], { lines: true });
  if (ids.length === 0) return [];
  const inspect = ["inspect", "--format={{.State.Pid}}", ...ids];
  const { stdout: firsts } = await execa("docker", inspect, { lines: true, reject: false });
  return firsts.map(parentOf).filter(Boolean);
}

const inside = (shims) => family(shims).filter((pid) => !shims.includes(pid));

async function measurePeer(mode) {
  const peers = await repeat(
    LOOPS,
    async () => {
      const peer = startPeer({ ...job, mode, repo: makeRepo(tmpdir()) });
      const ended = await Promise.race([peer, new Promise((began) => peer.stdout.once("data", () => began(null)))]);
      if (ended) throw new Error(`The peer ended: ${ended.stderr}`);
      return { peer };
    },
    3,
  );
  await sleep(SETTLE_MS);
  const pids = [...family(peers.map(({ peer }) => peer.pid)), ...inside(await shimPids())];
  const agents = pids.filter(isAgent).length;
  if (agents !== LOOPS) throw new Error(`${agents} of the peer's ${LOOPS} agents are running.`);
  const mib = perLoop(pids);
  await Promise.all(peers.map(({ peer }) => peer.kill() && peer));
  return mib;
}

const hasBubblewrap = !(await execa("bwrap", ["--ro-bind", "/", "/", "--unshare-all", "true"], { reject: false }))
  .failed;
const reference = await measurePeer(hasBubblewrap ? "bwrap" : "docker");

await withInstallation(async ({ pawl, cli, dir }) => {
  const start = () => pawl.create(redLoop({ ...job, repo: makeRepo(dir), devbox: DOCKER }));
  const loops = await repeat(LOOPS, start);
  await until(async () => {
    await sleep(1000);
    const lapsed = (await pawl.list()).find(({ status }) => status !== "running");
    if (lapsed) throw new Error(`A loop is ${lapsed.status}: ${lapsed.reason}`);
    return inside(await shimPids()).filter(isAgent).length === loops.length;
  });
  await sleep(SETTLE_MS);

  const { worker, supervisor } = await stackPids(cli);
  const shims = await shimPids();
  const [stack, boxes] = [family([supervisor]), inside(shims)];
  const share = (pids, what) => `${perLoop(pids).toFixed(1).padStart(6)} MiB a loop  ${what}`;
  report({
    measure: `Memory for each of ${LOOPS} running loops`,
    unit: "MiB",
    pawl: perLoop([...stack, ...boxes]),
    against: `peer, ${hasBubblewrap ? "bubblewrap" : "Docker"}`,
    reference,
    maxRatio: 0.5,
    notes: [
      "PSS, agents left out. The peer has a process for each loop.",
      share([worker], "worker"),
      share(
        stack.filter((pid) => pid !== worker),
        "server and supervisor",
      ),
      share(boxes, `helpers and keepers, in ${shims.length} containers`),
      share(shims, "Docker's shims, not counted"),
    ],
  });
});
