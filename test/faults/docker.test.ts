import { once } from "node:events";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { containers } from "../../chaos/victims.ts";
import { dockerHost, images } from "../support/docker.ts";
import { byIteration, COMMIT, DONE, hears, installation, reaches, spends } from "../support/pawl.ts";

describe.runIf(dockerHost?.startsWith("unix://"))("when Docker is cut off", () => {
  // The worker reaches the engine through this relay, so the test can cut it off and leave the engine alone.
  const sockets = new Set();
  const relay = createServer({ allowHalfOpen: true }, (client) => {
    const engine = connect({ path: dockerHost.slice("unix://".length), allowHalfOpen: true });
    for (const socket of [client, engine]) sockets.add(socket.on("error", () => {}));
    client.pipe(engine).pipe(client);
  });
  const open = () => once(relay.listen(join(site.dir, "docker.sock")), "listening");
  function cut() {
    relay.close();
    for (const socket of sockets) socket.destroy();
  }

  afterAll(cut);
  const site = installation({
    devbox: { kind: "docker", image: images.node },
    env: () => open().then(() => ({ DOCKER_HOST: `unix://${relay.address()}` })),
  });

  it("the iteration errs with the cause, and the next has its commits, its files and its spend", async () => {
    const loop = await site.start({
      maker: byIteration(
        `${spends(1)}; touch a; ${COMMIT}; touch draft; echo ready; sleep 3000`,
        `ls a draft && ${DONE}`,
      ),
      budget: { errorBackoffMs: "1h" },
    });
    await hears(loop, "ready");
    cut();
    const { reason } = await reaches(loop, "parked").finally(open);
    expect(reason).toContain("Docker does not answer");
    await loop.steer({ budget: { errorBackoffMs: 1 } });
    expect(await loop.result()).toMatchObject({ stopReason: "verified", iteration: 2, costUsd: 1 });
    expect(await containers([site])).toEqual([]);
  });
});
