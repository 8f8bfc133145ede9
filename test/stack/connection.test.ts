import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { connectTemporal } from "../../client/connection.ts";
import { ensureStack, stopStack } from "../../infra/stack/stack.ts";
import { installation } from "../support/pawl.ts";

const site = installation();

test("a call that is being retried fails when its connection closes, and the program lives", async () => {
  const { temporalAddress } = await ensureStack({ home: site.home, env: site.env });
  const { connection, workflowService } = await connectTemporal(site.env, temporalAddress);
  await stopStack(site.home);
  const failure = workflowService.getSystemInfo({}).catch((error) => error);
  await sleep(500);
  await connection.close();
  expect((await failure).message).toContain("Channel has been shut down");
});
