import { readFileSync } from "node:fs";
import { join } from "node:path";
import Docker from "dockerode";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { dockerHost, hasDocker, images } from "../support/docker.ts";
import { eventually } from "../support/patience.ts";
import { agent, DONE, installation, spends } from "../support/pawl.ts";
import { hasPostgres, startPostgres } from "../support/postgres.ts";
import { addStanding, FILES } from "./support.ts";

describe.skipIf(!hasDocker || !hasPostgres)("with Docker boxes and the record in Postgres", () => {
  let postgres: Awaited<ReturnType<typeof startPostgres>>;
  beforeAll(async () => {
    postgres = await startPostgres();
  });
  afterAll(() => postgres?.remove());

  const site = installation({
    env: async () => ({ DOCKER_HOST: dockerHost, PAWL_DATABASE_URL: postgres.url }),
    devbox: { kind: "docker", image: images.python },
  });

  test.concurrent("triage leaves no container, and its loops take turns at the paths that they claim", async () => {
    const repo = site.repo({ ...FILES, "items.jsonl": '{"key":"a","goal":"A."}\n{"key":"b","goal":"B."}\n' });
    const keys = { repo, autonomy: "assisted", triage: "cat items.jsonl", claims: "done.txt" };
    const watch = await addStanding(site, "boxed", { ...keys, maker: agent(`${spends(0.5)}; ${DONE}`) });
    await watch.tick();
    const containers = await new Docker({ socketPath: new URL(dockerHost).pathname }).listContainers({ all: true });
    expect(containers.filter(({ Labels }) => Object.values(Labels).includes(watch.added.id))).toEqual([]);

    await eventually(async () => {
      const loops = await site.pawl.list({ parentId: watch.added.id });
      const [waiting, parked] = ["waiting", "parked"].map((wanted) => loops.find(({ status }) => status === wanted));
      expect(parked?.reason).toContain(`overlap those of loop ${waiting?.id}`);
    });
    await site.pawl.standing.remove("boxed");
    const again = await site.pawl.standing.add(watch.file);
    expect(again).toMatchObject({ items: [], estimate: { mix: { action: 1 } }, lastTick: { n: 1, kind: "action" } });
    expect(again.spendByDay[0].costUsd).toBeGreaterThanOrEqual(0.5);
  });

  test.concurrent("pip is asked for the updates of what a Python project pins", async () => {
    const wheels = ["1.0.0", "1.0.1", "1.1.0", "2.0.0"].map((each) => [`wheels/pad-${each}-py3-none-any.whl`, ""]);
    const requirements = {
      "requirements.txt": "--no-index\n--find-links wheels\n",
      "requirements/dev.txt": "Pad==1.0.0",
    };
    const repo = site.repo({ ...Object.fromEntries(wheels), ...requirements });
    await site.cli(["init", "--pattern", "dependency-sweeper"], { cwd: repo });
    const { triage } = parse(readFileSync(join(repo, "standing.yaml"), "utf8"));
    expect(await (await addStanding(site, "python", { repo, triage })).tick()).toMatchObject({
      error: null,
      items: [
        { key: "pip/pad", action: "reported", summary: expect.stringContaining("1.0.0 to 1.0.1") },
        { key: "pip-major/pad", action: "escalated" },
      ],
    });
  });
});
