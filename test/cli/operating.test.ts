import { renameSync } from "node:fs";
import { delimiter, dirname } from "node:path";
import { execa } from "execa";
import { describe, expect, it } from "vitest";
import { connect, InputError, UnavailableError } from "../../client/index.ts";
import { ensureStack, stackStatus, stopStack } from "../../infra/stack/stack.ts";
import { hasBrowser, launchBrowser } from "../support/browser.ts";
import { eventually } from "../support/patience.ts";
import { byIteration, COMMIT, DONE, installation, reaches, spends } from "../support/pawl.ts";

const KEY = "sk-test-0123456789abcdefghij";
const site = installation({ env: async () => ({ OPENAI_API_KEY: KEY }) });

/** Parks after one iteration, on its daily cap. */
async function parked(spec = {}) {
  const maker = byIteration(`${spends(2)}; echo one > first.txt; ${COMMIT}`, DONE);
  const loop = await site.start({ maker, budget: { maxCostUsdDaily: 1 }, ...spec });
  await reaches(loop, "parked");
  return loop;
}

async function script(name, ...args) {
  const PATH = [dirname(site.env.PAWL_TEMPORAL_BIN), site.env.PATH].join(delimiter);
  const env = { HOME: site.env.HOME, PATH, TEMPORAL_ADDRESS: (await stackStatus(site.home)).temporalAddress };
  return execa(`examples/${name}`, args, { env, extendEnv: false });
}

let steered;
let others;

describe("the ops scripts", () => {
  it("pause the loops of one repository, and steer another", async () => {
    const made = site.repo();
    const repo = `${made} it's`;
    renameSync(made, repo);
    const goal = "Add <b>done.txt</b> ![x](/x.png).";
    [steered, ...others] = await Promise.all([
      parked({ goal, devbox: { install: "true" } }),
      parked({ repo }),
      parked({ repo }),
    ]);

    await eventually(async () => {
      await script("pause-repository.sh", repo);
      for (const loop of others) await loop.steer({ note: "Look again." });
      for (const loop of others) expect((await loop.summary()).status).toBe("paused");
    });
    expect((await steered.summary()).status).toBe("parked");

    const edit = { budget: { maxCostUsdDaily: "$20" }, sender: "on-call" };
    expect((await script("steer.sh", steered.id, JSON.stringify(edit))).stdout).toContain(steered.id);
    const { stopReason, timeline } = await steered.result();
    expect(stopReason).toBe("verified");
    expect(timeline).toContainEqual(expect.objectContaining({ state: "applied", sender: "on-call" }));
    expect(timeline).toContainEqual(expect.objectContaining({ message: "running devbox.install: true" }));
  });
});

describe.skipIf(!hasBrowser)("the Temporal Web UI", () => {
  it("shows a loop, an iteration and a filtered list in words", async ({ onTestFinished }) => {
    const browser = await launchBrowser();
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    const root = `${(await stackStatus(site.home)).temporalUiUrl}/namespaces/default/workflows`;
    const textOf = async (url, pattern) => {
      await page.goto(url);
      await eventually(async () => {
        const frames = await Promise.all(page.frames().map((frame) => frame.innerText("body")));
        expect(frames.join("\n")).toMatch(pattern);
      });
    };
    await textOf(`${root}?query=${encodeURIComponent("PawlStopReason = 'verified'")}`, steered.id);
    expect(await page.innerText("body")).not.toContain(others[0].id);
    const detailsOf = async (id) => {
      const { workflowExecutionInfo: info } = await (
        await fetch(`${root.replace("/namespaces", "/api/v1/namespaces")}/${id}`)
      ).json();
      return `${root}/${id}/${info.execution.runId}/user-metadata`;
    };
    await textOf(
      await detailsOf(steered.id),
      /verified.*\$2\.00 of \$100\.00[\s\S]*Add <b>done\.txt<\/b> !\[x\][\s\S]*1\s+red\s+\$2\.00/,
    );
    await textOf(await detailsOf(`${steered.id}.2`), /Command gates\s+tests-pass passed/);
  });
});

describe("the SDK", () => {
  it("lists by filter and by page", async () => {
    const all = (await site.pawl.list()).map(({ id }) => id);
    const first = await site.pawl.list({ limit: 2 });
    const second = await site.pawl.list({ limit: 2, after: first[1].id });
    expect([...first, ...second].map(({ id }) => id)).toEqual(all);
    expect(await site.pawl.list({ stopReason: "verified" })).toMatchObject([{ id: steered.id }]);
    expect(await site.pawl.list({ repo: (await others[0].summary()).repo, status: ["paused"] })).toHaveLength(2);
    await expect(site.pawl.list({ limit: -1 })).rejects.toThrow(InputError);
    await expect(site.pawl.list({ after: "nope" })).rejects.toThrow(InputError);
  });

  it("resumes events from a cursor, and stops on an abort", async () => {
    const { timeline } = await others[0].record();
    const stop = new AbortController();
    const seen = [];
    const following = async () => {
      for await (const event of others[0].events({ after: timeline[1].cursor, signal: stop.signal })) {
        if (seen.push(event) === timeline.length - 2) setTimeout(() => stop.abort());
      }
    };
    await expect(following()).rejects.toMatchObject({ name: "AbortError" });
    expect(seen).toEqual(timeline.slice(2));
    await expect(others[0].result({ signal: stop.signal })).rejects.toMatchObject({ name: "AbortError" });
  });

  it("gives Temporal's failures as UnavailableError", async () => {
    const { temporalAddress } = await stackStatus(site.home);
    const pawl = await connect({ env: { ...site.env, TEMPORAL_ADDRESS: temporalAddress, TEMPORAL_NAMESPACE: "none" } });
    await expect(pawl.loop(others[0].id).resume()).rejects.toThrow(UnavailableError);
    await expect(pawl.loop(others[0].id).steer({ note: "Hello." })).rejects.toThrow(UnavailableError);
    await expect(pawl.create(site.spec())).rejects.toThrow(UnavailableError);
    await pawl.close();
  });
});

describe("with the stack going down", () => {
  it("doctor notices a key that the worker lacks, and a follower says that the stack has gone", async () => {
    const doctor = await site.cli(["doctor", site.file()], { env: { ANTHROPIC_API_KEY: `${KEY}-other` } });
    expect(doctor.stdout).toMatch(/! +Worker +.*ANTHROPIC_API_KEY\n +`pawl up`/);

    const follower = site.cli(["logs", "-f", others[0].id]);
    let said = "";
    follower.stderr.on("data", (chunk) => {
      said += chunk;
    });
    await Promise.all([others[1].cancel(), eventually(() => expect(follower.stdout.bytesRead).toBeGreaterThan(0))]);
    await stopStack(site.home);
    await eventually(() => expect(said).toContain("The stack is down"));
    follower.kill();
    await follower;
  });

  it("reads the record, the whole diff and each iteration's", async () => {
    const files = async (...args) =>
      (await site.cli(["show", steered.id, "--diff", ...args])).stdout.match(/^\+\+\+ .*|^diff.*done.txt/gm);
    expect(await files()).toEqual([expect.stringContaining("done.txt"), "+++ b/first.txt"]);
    expect(await files("-i", "1")).toEqual(["+++ b/first.txt"]);
    expect(await files("-i", "2")).toEqual([expect.stringContaining("done.txt")]);
    expect(await steered.diff({ iteration: 3 })).toBeNull();
    expect((await steered.result()).iterations).toHaveLength(2);
    expect(await stackStatus(site.home)).toBeNull();
  });

  it("ends by itself when it was given a lifetime", async () => {
    await ensureStack({ home: site.home, env: { ...site.env, PAWL_STACK_LIFETIME_MS: "8000" } });
    await eventually(async () => expect(await stackStatus(site.home)).toBeNull());
    await stopStack(site.home);
  });
});
