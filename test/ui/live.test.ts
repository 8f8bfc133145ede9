import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { hasBrowser } from "../support/browser.ts";
import { eventually } from "../support/patience.ts";
import {
  agent,
  awaits,
  byIteration,
  COMMIT,
  DONE,
  installation,
  NEW_WORK,
  says,
  spends,
  verdict,
} from "../support/pawl.ts";
import { becomes, dashboard, follow, hasFocus, press, sees } from "./support.ts";

const HOSTILE = '<img src=x onerror="document.title=1"><script>document.title=1</script><b id=injected>';

describe.skipIf(!hasBrowser).concurrent("the dashboard, on a live stack", () => {
  const site = installation();
  const { visit } = dashboard(site);
  const latch = () => {
    const file = join(site.folder(), "go");
    return { wait: awaits(file), open: () => writeFileSync(file, "") };
  };

  it("follows a loop to verified, steers it on the way, and keeps hostile HTML as text", async () => {
    const { wait, open } = latch();
    const gates = [
      {
        kind: "tests-pass",
        command: ["sh", "-c", `echo '${HOSTILE}'; test -f done.txt || exit 7`],
        timeoutMs: 123_000,
      },
    ];
    const ruled = verdict(gates);
    Object.assign(ruled.per_gate[1], { evidence: HOSTILE, file_line: "done.txt:2" });
    const loop = await site.start({
      name: HOSTILE,
      gates,
      maker: byIteration(
        `${spends(0.25)}; echo '${HOSTILE}'; ${wait}; ${NEW_WORK}`,
        `printf 'one\\n%s\\n' '${HOSTILE}' > done.txt; echo x > a.test.js; ${COMMIT}`,
      ),
      verifier: agent(
        says("report_verdict", { ...ruled, per_file: [{ path: "a.test.js", legitimate: true, reason: "New." }] }),
      ),
    });

    await visit(`/loops/${loop.id}`, async (page) => {
      const staysText = async (within) => {
        await sees(within, HOSTILE);
        expect(await page.locator("main img, main script, #injected").count()).toBe(0);
      };
      await staysText(page.getByRole("log"));
      await becomes(page, "Running");

      await press(page, "Steer");
      await page.locator("[name=maxIterations]").fill("0");
      await press(page, "Send the edit");
      await sees(page.getByRole("dialog"), "Zero never means unlimited");
      await page.locator("[name=maxIterations]").fill("4");
      await page.getByLabel("Note for the next brief").fill("Mind the second line.");
      await press(page, "Send the edit");
      await sees(page.getByRole("status"), "Pending edit");
      await hasFocus(page.getByRole("button", { name: "Steer" }));
      const [{ sender: _, ...pending }] = (await loop.record()).pendingEdits;
      expect(pending).toMatchObject({ note: "Mind the second line.", budget: { maxIterations: 4 } });
      expect([pending.goal, pending.gates]).toEqual([undefined, undefined]);

      open();
      await becomes(page, "Verified");
      await sees(page.getByRole("navigation", { name: "Iterations" }), "budget.maxIterations 10 → 4");
      await sees(page, "$0.25 of $100.00");
      expect(await page.getByRole("link", { name: "Temporal Web UI" }).getAttribute("href")).toMatch(
        `/workflows/${loop.id}`,
      );

      await follow(page, "done.txt:2");
      await staysText(page.locator(".cited"));
      await hasFocus(page.locator(".cited"));
      await sees(page.locator(".file", { hasText: "a.test.js" }), "Tamper set");
      await page.goto(page.url().replace("done.txt%3A2", "README.md%3A1"));
      await sees(page, /README.md:1, which is outside this diff. Read it with git show \w+:README.md/);
      await follow(page, "Brief");
      await sees(page.locator(".panel"), "Mind the second line.");
      await follow(page, /^1 Red/);
      await follow(page, "Checks");
      await sees(page, "exit 7");
      await staysText(page.locator("details .output"));
      expect(await page.title()).toBe(`${HOSTILE} · Pawl`);
    });
  });

  it("starts a file's loop, and answers, rejects and approves in the inbox, by keyboard at phone width", async () => {
    const file = site.file({
      name: "Touches billing",
      maker: byIteration(
        says("report_blocked", { reason: "No rate is given.", question: "Which rate?" }),
        `echo "rate = $PAWL_ITERATION" > billing.cfg; ${DONE}`,
      ),
      policy: { denylist: ["billing.cfg"] },
    });
    let loop;
    await visit(
      "/new",
      async (page) => {
        await page.getByLabel("Or a loop file").fill(file);
        await press(page, "Start from the file");
        await becomes(page, "Waiting");
        await hasFocus(page.getByRole("main"));
        loop = site.pawl.loop(page.url().split("/").at(-1));
        await follow(page, "Inbox");

        for (const [asked, note, tabs] of [
          ["Which rate?", "Three.", ["Tab"]],
          ["rate = 2", "Not two.", ["Tab", "Tab"]],
          ["rate = 3", "Finance agreed.", ["Tab"]],
        ]) {
          await page.getByRole("link", { name: /^Touches billing / }).press("Enter");
          await sees(page.getByRole("region", { name: "Decision" }), asked);
          expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
          await page.getByRole("textbox").fill(note);
          for (const key of [...tabs, "Enter"]) await page.keyboard.press(key);
          await sees(page, /That question is closed|Nothing waits for you/);
        }
      },
      { viewport: { width: 360, height: 700 }, colorScheme: "dark" },
    );
    const { stopReason, timeline } = await loop.result();
    expect(stopReason).toBe("verified");
    expect(timeline.filter(({ type }) => type === "decision")).toMatchObject([
      { decision: "approve", note: "Three." },
      { decision: "reject", note: "Not two." },
      { decision: "approve", note: "Finance agreed." },
    ]);
  });

  it("creates a loop from the form, and pauses, resumes and cancels it", async () => {
    await visit("/new", async (page) => {
      const fields = {
        goal: "Never end.",
        repo: join(site.dir, "absent"),
        makerWith: latch().wait,
        verifierWith: "true",
        maxCostUsdTotal: "$7.50",
      };
      for (const [name, value] of Object.entries(fields)) await page.fill(`[name=${name}]`, value);
      for (const [name, value] of Object.entries({ maker: "command", verifier: "command", kind: "local" }))
        await page.selectOption(`[name=${name}]`, value);
      await page.getByLabel("Gate 1 command").fill("true");
      await press(page, "Add a gate");
      await hasFocus(page.getByLabel("Gate 2 kind"));
      await page.getByLabel("Gate 2 command").fill("false");
      await press(page, "Remove gate 1");
      await press(page, "Start the loop");
      await sees(page.getByRole("alert"), "absent");
      await page.fill("[name=repo]", site.repo());
      await press(page, "Start the loop");

      await sees(page.getByRole("log"), /^ready/);
      const loop = site.pawl.loop(page.url().split("/").at(-1));
      expect(await loop.terms()).toMatchObject({ budget: { maxCostUsdTotal: 7.5 }, gates: [{ command: "false" }, {}] });
      await press(page, "Pause");
      await sees(page.getByRole("status"), "It pauses when");
      await press(page, "Pause now");
      await becomes(page, "Paused");
      await hasFocus(page.locator(".heading > .actions"));
      await press(page, "Resume");
      await becomes(page, "Running");
      await press(page, "Cancel");
      await press(page, "Yes, cancel");
      await becomes(page, "Cancelled");
    });
  });

  it("edits a live plan: adds, changes, reorders, skips and retries tasks, and sets maxParallel", async () => {
    const { wait, open } = latch();
    const plan = await site.pawl.plans.create({
      ...site.spec({ gates: [], maker: agent(`${wait}; touch "$PAWL_TASK.txt"; ${COMMIT}`) }),
      tasks: [
        { id: "first", title: "The first task", priority: 1 },
        { id: "second", title: "The second task", dependsOn: "first", approval: true },
      ],
    });
    const tasks = async () => (await plan.record()).tasks;

    await visit("/plans", async (page) => {
      const row = (title) => page.getByRole("row", { name: title });
      await follow(page, "Add done.txt.");
      await sees(row("The first task"), "In progress");

      await press(page, "Add a task");
      await page.getByLabel("Title").fill("The third task");
      await page.getByLabel("Depends on").fill("nowhere");
      await press(page, "Add");
      await sees(page.getByRole("dialog"), "unknown task id");
      await page.getByLabel("Depends on").fill("first");
      await press(page, "Add");
      await sees(page.getByRole("region", { name: "Task graph" }), "The third task");
      const third = (await tasks())[2].id;

      await press(page, "Edit second");
      await page.getByLabel("Title").fill("The renamed task");
      await press(page, "Save");
      await row("The renamed task").waitFor();
      await press(page, `Move up ${third}`);
      await sees(page.getByRole("row").nth(2), "The third task");
      await press(page, `Move down ${third}`);
      await sees(page.getByRole("row").nth(3), "The third task");
      await press(page, "Skip second");
      await press(page, "Retry second");
      await sees(row("The renamed task"), "Pending");
      await press(page, `Skip ${third}`);
      await page.getByLabel("Run at once").fill("2");
      await press(page, "Set");
      await eventually(async () => expect((await plan.record()).maxParallel).toBe(2));

      await press(page, "Pause");
      await press(page, "Resume");

      open();
      await follow(page, "Inbox");
      await follow(page, "Task second needs approval");
      await sees(page.getByRole("region", { name: "Decision" }), "The renamed task");
      await press(page, "Approve");
      await sees(page, /That question is closed|Nothing waits for you/);
      await page.goto(page.url().replace(/#.*/, `#/plans/${plan.id}`));
      await becomes(page, "Done");
      await page.getByText("History").click();
      await sees(page, "maxParallel is now 2");
      expect((await tasks()).map(({ title, status }) => [title, status])).toEqual([
        ["The first task", "done"],
        ["The renamed task", "done"],
        ["The third task", "skipped"],
      ]);
    });
  });

  it("cancels the recurring task of a plan that has ended", async () => {
    const plan = await site.pawl.plans.create({
      ...site.spec({ gates: [], maker: agent(`touch "$PAWL_TASK.txt"; ${COMMIT}`) }),
      tasks: [{ id: "yearly", title: "The yearly task", repeat: "0 0 1 1 *" }],
    });

    await visit(`/plans/${plan.id}`, async (page) => {
      await becomes(page, "Done");
      expect((await plan.record()).nextRunAt).toMatch(/-01-01T00:00:00/);
      await press(page, "Cancel");
      await sees(page.getByRole("dialog"), "Its recurring tasks will not run again.");
      await press(page, "Yes, cancel");
      await page.getByRole("button", { name: "Cancel" }).first().waitFor({ state: "detached" });
      await eventually(async () => expect(await plan.record()).toMatchObject({ status: "done", nextRunAt: null }));
    });
  });

  it("ticks, pauses and resumes a standing loop, and answers its escalated items", async () => {
    const item = { key: "flaky-test", version: "1", goal: "Mend the flaky test.", url: "https://example.com/1" };
    const items = [item, ...["flaky-docs", "flaky-lint's"].map((key) => ({ ...item, key }))];
    const triage = `cat <<'END'\n${items.map((each) => JSON.stringify(each)).join("\n")}\nEND`;
    const { id, readiness } = await site.pawl.standing.add({
      ...site.spec(),
      name: "nightly",
      schedule: "0 3 1 1 *",
      triage,
      escalate: ["flaky-*"],
    });

    await visit("/standing", async (page) => {
      await follow(page, "nightly");
      await sees(page, `${readiness.score} of 100`);
      await press(page, "Tick now");
      const row = page.getByRole("row", { name: "flaky-test" });
      await sees(row, "Escalated");
      expect(await site.pawl.inbox()).toContainEqual(
        expect.objectContaining({
          id,
          waitingFor: null,
          escalated: items.map((each) => expect.objectContaining(each)),
        }),
      );

      await press(page, "Dismiss flaky-docs");
      await sees(page.getByRole("row", { name: "flaky-docs" }), "Dismissed");
      expect((await site.cli(["inbox", id])).stdout).toContain(`pawl decide ${id} reject --request 'flaky-lint'\\''s'`);
      expect((await site.cli(["decide", id, "reject", "--request", "flaky-lint's"])).exitCode).toBe(0);
      await sees(page.getByRole("row", { name: "flaky-lint" }), "Dismissed");

      await follow(page, "Inbox");
      await follow(page, "nightly: flaky-test");
      await sees(page.getByRole("region", { name: "Decision" }), "The standing file lists it");
      await press(page, "Retry");
      await sees(page, /That question is closed|Nothing waits for you/);
      await follow(page, "Standing");
      await follow(page, /^nightly$/);
      await sees(row, "Reported");
      await press(page, "Pause");
      await becomes(page, "Paused");
      await press(page, "Resume");
      await becomes(page, "Active");
    });
  });
});
