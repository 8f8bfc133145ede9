import { once } from "node:events";
import { afterAll, beforeAll, expect } from "vitest";
import { parseLoop } from "../../domain/loop-file/parse.ts";
import { launchBrowser } from "../support/browser.ts";
import { PATIENCE_MS } from "../support/patience.ts";

/** Runs `pawl ui --json` as a user does. */
export async function startUi(site, ...args) {
  const child = site.cli(["ui", "--json", ...args]);
  const [line] = await once(child.stdout, "data");
  const { url } = JSON.parse(line);
  return {
    url,
    origin: new URL(url).origin,
    token: url.split("token=")[1],
    stop() {
      child.kill("SIGINT");
      return child;
    },
  };
}

/** A dashboard and a browser for the tests of one file. */
export function dashboard(site) {
  let browser;
  const self = {
    ui: undefined,

    /** Runs `use` on a page at `route`. The page must throw nothing, break no policy and ask no other server. */
    async visit(route, use, { ui = self.ui, ...options } = {}) {
      const context = await browser.newContext(options);
      const page = await context.newPage();
      const faults = [];
      page.setDefaultTimeout(PATIENCE_MS);
      page.on("pageerror", (error) => faults.push(error.message));
      page.on("console", (message) => /Content Security|Trusted/i.test(message.text()) && faults.push(message.text()));
      page.on("request", (request) => request.url().startsWith(`${ui.origin}/`) || faults.push(request.url()));
      try {
        await page.goto(`${ui.origin}/#${route}${route.includes("?") ? "&" : "?"}token=${ui.token}`);
        await use(page);
        expect(faults).toEqual([]);
      } catch (error) {
        throw Object.assign(error, { message: `${error.message}\nThe page read:\n${await page.innerText("body")}` });
      } finally {
        await context.close();
      }
    },
  };
  beforeAll(async () => {
    [self.ui, browser] = await Promise.all([startUi(site), launchBrowser()]);
  });
  afterAll(() => Promise.all([self.ui.stop(), browser.close()]));
  return self;
}

export const sees = (within, text) => within.getByText(text).first().waitFor();
export const press = (within, name) => within.getByRole("button", { name, exact: true }).click();
export const follow = (within, name) => within.getByRole("link", { name }).first().click();

export const hasFocus = (locator) => locator.and(locator.page().locator(":focus")).waitFor({ state: "attached" });

/** Waits for the state beside the page's title. */
export const becomes = (page, state) => page.locator(".heading").getByText(state, { exact: true }).waitFor();

/** Puts a loop in the record that no workflow runs. */
export async function storeLoop(store, id, { status = "stopped", stopReason = "verified", ...given } = {}) {
  const agents = { maker: { engine: "claude" }, verifier: { engine: "codex" } };
  const chosen = { name: id, base: "main", baseSha: "0".repeat(40), branch: `pawl/${id}`, holdouts: {} };
  await store.loops.create(id, { ...parseLoop({ goal: "A goal." }), ...agents, ...chosen, ...given }, []);
  await store.loops.setStatus(id, status, null, status === "stopped" ? stopReason : null);
}
