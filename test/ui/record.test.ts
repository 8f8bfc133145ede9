import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { openStore } from "../../infra/store/store.ts";
import { hasBrowser } from "../support/browser.ts";
import { eventually } from "../support/patience.ts";
import { installation } from "../support/pawl.ts";
import { dashboard, follow, hasFocus, press, sees, startUi, storeLoop } from "./support.ts";

const lines = (from, count) => Array.from({ length: count }, (_, at) => ({ kind: "text", text: `line ${from + at}.` }));

describe.skipIf(!hasBrowser)("the dashboard, on a record with no stack", () => {
  const site = installation({ up: false });
  const board = dashboard(site);
  let store;
  beforeAll(async () => {
    store = await openStore(site.home, site.env);
    await storeLoop(store, "oldest", { status: "waiting" });
    await storeLoop(store, "stuck", { stopReason: "no_progress", name: "Cut 100% of the Retries" });
    for (let at = 0; at < 60; at++) await storeLoop(store, `z-${100 + at}`);
  });
  afterAll(async () => {
    for (const { id } of await store.loops.list()) await store.loops.setStatus(id, "stopped", null, "error");
    await store.close();
  });

  it("lists what waits first, and pages, filters and searches", () =>
    board.visit("/loops", async (page) => {
      const shows = (names) =>
        eventually(async () => expect(await page.locator(".lead a").allInnerTexts()).toEqual(names));
      await shows(["oldest", ...Array.from({ length: 50 }, (_, at) => `z-${159 - at}`)]);
      await sees(page.getByRole("alert"), "The stack is down");
      await follow(page, "Older");
      await sees(page, "z-100");
      await follow(page, "No progress 1");
      await shows(["Cut 100% of the Retries"]);
      await follow(page, "All 62");
      await page.getByLabel("Search loops").pressSequentially("retries 0%");
      await shows(["Cut 100% of the Retries"]);
      await page.getByLabel("Search loops").fill("z_1");
      await sees(page, "No loop matches");
      await page.goto(`${board.ui.origin}/#/loops/absent`);
      await sees(page.getByRole("alert"), 'There is no loop "absent"');
    }));

  it("shows a transcript's end, pages back with no gap, and follows a flood", async () => {
    await storeLoop(store, "talks", { status: "running" });
    for (const n of [1, 2]) await store.iterations.open("talks", n, {});
    await store.loops.setIteration("talks", 2);
    await store.timeline.addTranscript("talks", 1, "maker", lines(-5, 5));
    await store.timeline.addTranscript("talks", 2, "maker", lines(0, 150));
    await store.loops.setPullRequest("talks", "javascript:document.title=1");

    await board.visit("/loops/talks", async (page) => {
      const shows = (from, count) =>
        eventually(async () =>
          expect(await page.locator(".entry").allInnerTexts()).toEqual(lines(from, count).map(({ text }) => text)),
        );
      await shows(50, 100);
      await press(page, "Show earlier lines");
      await shows(0, 150);
      await store.timeline.addTranscript("talks", 2, "maker", lines(150, 1000));
      await press(page, "Follow");
      await shows(1050, 100);
      await store.timeline.addTranscript("talks", 2, "maker", lines(1150, 1));
      await shows(1050, 101);
      await store.timeline.addTranscript("talks", 2, "maker", [
        { kind: "tool_result", text: `${"a\n".repeat(300)}middle\n${"b\n".repeat(300)}result` },
      ]);
      await sees(page.getByRole("log"), "b result");
      expect(await page.getByText("middle").count()).toBe(0);
      await press(page, /more characters/);
      await sees(page, "middle");
      expect(await page.getByRole("link", { name: "Pull request" }).count()).toBe(0);
    });
  });

  it("shows the revised approach, and leads from a repeat to the iteration that it repeats", async () => {
    const fingerprint = { diff: "same", step: "same", gates: "same" };
    const replan = { approach: "Start from the caller.", hypotheses: ["The wrapper is never called."] };
    for (const n of [1, 2, 3]) {
      await store.iterations.open("stuck", n, { fingerprint, replan: n === 2 ? replan : null });
      await store.iterations.close("stuck", n, "red", { reason: "Red.", repeat: n > 1 });
    }
    await store.loops.setIteration("stuck", 3);
    await board.visit("/loops/stuck", async (page) => {
      await page.getByRole("link", { name: "Repeat of 1" }).press("Enter");
      await sees(page, replan.hypotheses[0]);
      await page.keyboard.press("Tab");
      await hasFocus(page.getByRole("link", { name: "Checks" }));
      await follow(page, /^iteration 1$/);
      await page.getByRole("region", { name: "Iteration 1" }).waitFor();
    });
  });

  it("keeps the token out of the address bar and out of cookies, and survives a reload", () =>
    board.visit("/loops/stuck", async (page) => {
      await sees(page, "Cut 100%");
      expect(page.url()).toBe(`${board.ui.origin}/#/loops/stuck`);
      expect(await page.context().cookies()).toEqual([]);
      await page.reload();
      await sees(page, "Cut 100%");
    }));

  it("says when it is stale, reconnects by itself, and asks for the new link of a new server", async () => {
    const ui = await startUi(site);
    await board
      .visit(
        "/loops?search=comeback",
        async (page) => {
          await sees(page, "No loop matches");
          await page.context().setOffline(true);
          await sees(page.getByRole("alert"), "Reconnecting");
          await storeLoop(store, "comeback");
          await page.context().setOffline(false);
          await page.getByRole("link", { name: "comeback" }).waitFor();
          await sees(page.getByRole("status"), "Live");

          expect((await ui.stop()).exitCode).toBe(0);
          const next = await startUi(site, "--port", new URL(ui.url).port);
          try {
            await sees(page, "This page needs its link");
            await page.goto(next.url);
            await sees(page, "z-159");
          } finally {
            await next.stop();
          }
        },
        { ui },
      )
      .finally(ui.stop);
  });
});
