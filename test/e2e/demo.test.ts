import { join } from "node:path";
import { afterAll, describe, expect, it } from "vitest";
import { stackStatus } from "../../infra/stack/stack.ts";
import { dockerHost, hasDocker, images } from "../support/docker.ts";
import { installation, outcomes } from "../support/pawl.ts";

describe("the demo", () => {
  const site = installation({ up: false });
  afterAll(() => site.cli(["down"]));

  it.for([
    ["local folders", { DOCKER_HOST: `unix://${join(site.dir, "none.sock")}` }],
    ...(hasDocker ? [["Docker", { DOCKER_HOST: dockerHost }]] : []),
  ])("goes red, is rejected and is verified, in %s", async ([boxes, env]) => {
    const { exitCode, stdout, stderr } = await site.cli(["demo", "--json", "--image", images.node], { env });
    expect([exitCode, stderr]).toEqual([0, expect.stringContaining(`Boxes: ${boxes}`)]);
    expect(stderr).toContain("Scripted: the model");
    const record = JSON.parse(stdout);
    expect(outcomes(record)).toEqual(["red", "red", "verified"]);
    expect(record.iterations.map(({ verdict }) => verdict?.overall)).toEqual([undefined, "fail", "pass"]);
    expect(record.iterations[1].reason).toContain("splitBill(1, 2) gives 1 + 1");

    const link = new URL(/Temporal Web UI +(\S+)/.exec(stderr)[1]);
    const page = await fetch(`${link.origin}/api/v1${link.pathname}`).then((response) => response.json());
    expect(page.workflowExecutionInfo.execution.workflowId).toBe(record.id);

    await site.cli(["down"]);
    expect(await stackStatus(join(site.home, "demo"))).toBeNull();
  });
});
