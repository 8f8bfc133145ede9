// From starting a fresh process to the first agent.
import { setTimeout as sleep } from "node:timers/promises";
import { peerMarks } from "./peer.js";
import { marksOf, redLoop, standIn } from "./stand-in.js";
import { DOCKER, makeRepo, median, repeat, report, size, withInstallation, writeLoopFile } from "./support.js";

const SAMPLES = size(9, 1);
/** For the run before to finish removing its containers. */
const SETTLE_MS = 300;

async function toFirstAgent(run) {
  await sleep(SETTLE_MS);
  const began = Date.now();
  return (await run()).start[0] - began;
}

await withInstallation(async ({ pawl, cli, dir }) => {
  const job = { script: standIn(":"), turns: 1 };
  const file = writeLoopFile(dir, redLoop({ ...job, repo: makeRepo(dir), devbox: DOCKER }));
  const repo = makeRepo(dir);
  const peerRun = () => peerMarks({ ...job, repo });
  const pawlRun = async () => marksOf(pawl.loop(JSON.parse((await cli(["start", file, "--json"])).stdout).id), 1);

  // These fill the caches, and are not counted.
  await peerRun();
  await pawlRun();

  // In turns, so that a slow minute of the machine's falls on both.
  async function compare(stack, maxRatio, before) {
    const pairs = await repeat(SAMPLES, async () => {
      await before?.();
      return [await toFirstAgent(peerRun), await toFirstAgent(pawlRun)];
    });
    const [reference, own] = [0, 1].map((side) => median(pairs.map((pair) => pair[side])));
    report({
      measure: `Start to first agent, stack ${stack}`,
      unit: "ms",
      pawl: own,
      against: "peer",
      reference,
      maxRatio,
    });
  }
  await compare("up", 1);
  await compare("down", 3, () => cli(["down"]));
});
