// From one maker's exit to the next one's start.
import { tmpdir } from "node:os";
import { startForge } from "./forge.js";
import { measureGap } from "./measure-gap.js";
import { peerMarks } from "./peer.js";
import { gapsOf, sleeper } from "./stand-in.js";
import { DOCKER, LOCAL, makeRepo, median, report, size, withInstallation } from "./support.js";

const jobOf = (seconds, gaps) => ({ script: sleeper(seconds, gaps + 1), turns: gaps + 1 });
const short = jobOf(1, size(20, 3));
/** Long enough for the waiting grader to rest, as it does in nearly every real turn. */
const LONG_SECONDS = 6;
const long = jobOf(LONG_SECONDS, size(9, 1));

const peerGaps = new Map();
for (const job of [short, long])
  peerGaps.set(job, median(gapsOf(await peerMarks({ ...job, repo: makeRepo(tmpdir()) }))));

await withInstallation(async ({ pawl, dir }) => {
  const gap = async (job, devbox, repo = makeRepo(dir)) => ({
    against: "peer",
    reference: peerGaps.get(job),
    ...(await measureGap(pawl, { ...job, devbox, repo })),
  });
  report({ measure: "Gap, Docker", maxRatio: 0.5, ...(await gap(short, DOCKER)) });
  report({ measure: `Gap, Docker, ${LONG_SECONDS} s turns`, maxRatio: 0.5, ...(await gap(long, DOCKER)) });
  const distant = (await startForge(300)).host(makeRepo(dir));
  report({ measure: "Gap, Docker, remote 300 ms away", maxRatio: 0.5, ...(await gap(short, DOCKER, distant)) });
  report({ measure: "Gap, local boxes", ...(await gap(short, LOCAL)) });
});
