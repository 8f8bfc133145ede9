import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../domain/errors.ts";
import { unlessAborted } from "../../domain/unless-aborted.ts";
import type { Remote } from "./remote.ts";

const PUSH_AFTER_MS = 200;

/** A remote that answers with one of these will give the same answer again. */
const REFUSED = /remote rejected|denied|Authentication|\b40[13]\b|has been deleted/i;

/** `held`: the commit lacks the verdict or the approval that it needs. */
type PushResult = { push: "pushed" | "moved" | "held" } | { push: "failed"; reason: string };

/** Pushes one branch in the background, so that a slow remote never holds up grading or the next turn. */
export class Pusher {
  private latest: Promise<PushResult> = Promise.resolve({ push: "pushed" });
  private wanted: string | null = null;
  private pushed: string | null = null;
  private moved = false;
  private stop = new AbortController();
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly remote: Remote,
    private readonly branch: string,
    private readonly onFailure: (reason: string) => Promise<unknown>,
    private readonly mayPush: (sha: string) => Promise<boolean>,
  ) {}

  /** Pushes in a moment. Git's work at both ends would otherwise slow the start of the gates and the next turn. */
  pushSoon(sha: string): void {
    this.wanted = sha;
    this.timer ??= setTimeout(() => this.push(this.wanted ?? sha), PUSH_AFTER_MS);
  }

  /** Queues a push. Commits that pile up behind a slow one go out together. Never rejects. */
  push(sha: string): Promise<PushResult> {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.wanted = sha;
    const { signal } = this.stop;
    this.latest = this.latest.then(() => this.pushWanted(signal));
    return this.latest;
  }

  /** Whether someone else has pushed to the branch. Asks the remote only if no push has told yet. */
  async hasMoved(sha: string, signal: AbortSignal): Promise<boolean> {
    if (this.wanted === null) await unlessAborted(this.push(sha), signal);
    return this.moved;
  }

  /** As `settle`, but asks the remote even if `sha` went out before: someone may have pushed on top since. */
  confirm(sha: string, patienceMs: number, signal: AbortSignal): Promise<PushResult> {
    this.latest = this.latest.finally(() => {
      this.pushed = null;
    });
    return this.settle(sha, patienceMs, signal);
  }

  /** Waits until `sha` has been pushed, trying again for as long as `patienceMs`. `signal` ends git too. */
  async settle(sha: string, patienceMs: number, signal: AbortSignal): Promise<PushResult> {
    try {
      return await this.keepPushing(sha, patienceMs, signal);
    } catch {
      this.stop.abort();
      this.stop = new AbortController();
      return { push: "failed", reason: "the remote did not answer in time" };
    }
  }

  private async keepPushing(sha: string, patienceMs: number, signal: AbortSignal): Promise<PushResult> {
    const deadline = Date.now() + patienceMs;
    for (let pauseMs = 500; ; pauseMs = Math.min(pauseMs * 2, 15_000)) {
      const result = await unlessAborted(this.push(sha), signal);
      const final = result.push !== "failed" || REFUSED.test(result.reason);
      if (final || Date.now() + pauseMs > deadline) return result;
      await sleep(pauseMs, undefined, { signal });
    }
  }

  private async pushWanted(signal: AbortSignal): Promise<PushResult> {
    const sha = this.wanted;
    if (sha === null || sha === this.pushed) return { push: "pushed" };
    try {
      const push = (await this.mayPush(sha)) ? await this.remote.push(sha, this.branch, signal) : "held";
      this.moved = push === "moved";
      if (push === "pushed") this.pushed = sha;
      return { push };
    } catch (error) {
      const reason = messageOf(error);
      if (!signal.aborted) await this.onFailure(reason).catch(() => {});
      return { push: "failed", reason };
    }
  }
}
