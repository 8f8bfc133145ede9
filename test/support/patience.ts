import { vi } from "vitest";

/** For one thing that a real server will get round to. It catches a hang and measures nothing. */
export const PATIENCE_MS = 300_000;

/** Waits until `check` no longer throws, and gives its result. */
export const eventually = (check) => vi.waitFor(check, { timeout: PATIENCE_MS, interval: 50 });

/** Waits until a cheap `condition` holds. */
export const until = (condition) => vi.waitUntil(condition, { timeout: PATIENCE_MS, interval: 10 });
