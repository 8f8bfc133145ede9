import type { ChildProcess } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../domain/errors.ts";
import { endProcess, identify, type ProcessId } from "./process-id.ts";

const START_TIMEOUT_MS = 60_000;
/** A process that lived this long was not part of a run of deaths. */
const STEADY_MS = 30_000;
const MAX_BACKOFF_MS = 10_000;

export interface Attempt {
  child: ChildProcess;
  /** Need not settle if the process dies. */
  ready: Promise<unknown>;
  logTail(): string;
}

interface Part {
  /** As the subject of a sentence. */
  title: string;
  graceMs: number;
  start(): Promise<Attempt>;
  onChange(): void;
}

/** Keeps one process of a kind running, and never two. */
export class Keeper {
  id: ProcessId | undefined;
  isReady = false;
  /** Starts in a row that never became ready. */
  failedStarts = 0;

  readonly #part: Part;
  #waiting: ((failure: Error | undefined) => void)[] = [];
  #interrupt = new AbortController();
  #running: Promise<void> | undefined;
  #stopped = false;

  constructor(part: Part) {
    this.#part = part;
  }

  /** Starts a process, after ending the one there is. Settles with that start; a failed one is still tried again. */
  start(): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#waiting.push((failure) => (failure ? reject(failure) : resolve()));
      this.#interrupt.abort();
      this.#running ??= this.#keep();
    });
  }

  async stop(): Promise<void> {
    this.#stopped = true;
    this.#interrupt.abort();
    await this.#running;
    this.#settle(new Error("The stack was stopped."));
  }

  async #keep(): Promise<void> {
    for (let deaths = 0; !this.#stopped;) {
      this.#interrupt = new AbortController();
      const { signal } = this.#interrupt;
      const began = performance.now();
      await this.#runOnce(signal).catch((failure) => {
        console.error(`${new Date().toISOString()} ${messageOf(failure).split("\n")[0]}`);
        this.failedStarts++;
        this.#part.onChange();
        if (!signal.aborted) this.#settle(failure);
      });
      if (signal.aborted || performance.now() - began > STEADY_MS) deaths = 0;
      const backoff = Math.min(100 * (2 ** deaths - 1), MAX_BACKOFF_MS);
      await sleep(backoff, undefined, { signal }).then(
        () => deaths++,
        () => {},
      );
    }
  }

  /** Returns when the process is gone. Throws if it could not start. */
  async #runOnce(interrupted: AbortSignal): Promise<void> {
    const { title, graceMs, start, onChange } = this.#part;
    const { child, ready, logTail } = await start();
    const ended = new Promise<string>((resolve) => {
      child.on("error", (error) => resolve(error.message));
      child.once("exit", (code, signal) => resolve(signal ? `it was killed by ${signal}` : `it exited with ${code}`));
      if (interrupted.aborted) resolve("it was stopped");
      interrupted.addEventListener("abort", () => resolve("it was stopped"));
    });
    this.id = child.pid === undefined ? undefined : identify(child.pid);
    onChange();

    const late = sleep(START_TIMEOUT_MS, `it was not ready in ${START_TIMEOUT_MS / 1000} s`, { ref: false });
    const cause = await Promise.race([ready.then(() => undefined, messageOf), ended, late]);
    if (cause === undefined && !interrupted.aborted) {
      this.isReady = true;
      this.failedStarts = 0;
      onChange();
      this.#settle(undefined);
      const end = await ended;
      console.error(`${new Date().toISOString()} ${title} ended: ${end}.`);
      this.isReady = false;
      onChange();
    }
    await endProcess(this.id, graceMs);
    if (cause !== undefined && !interrupted.aborted)
      throw new Error(`${title} could not start: ${cause}.\n${logTail()}`);
  }

  #settle(failure: Error | undefined): void {
    for (const tell of this.#waiting.splice(0)) tell(failure);
  }
}
