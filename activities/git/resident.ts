import type { GitProcess } from "./mirror.ts";

const IDLE_MS = 30_000;
/** Git keeps what it has read, so a process is replaced now and then. */
const MAX_QUESTIONS = 200;
const MAX_IDLE = 2;

interface Idle extends GitProcess {
  asked: number;
  timer?: NodeJS.Timeout;
}

export interface Answer {
  output: string;
  /** False when it was cut at the limit. */
  whole: boolean;
}

/**
 * A git command that answers one question after another on its stdin. Starting a process holds the worker's
 * event loop for several milliseconds, and these are asked between every two turns.
 */
export class ResidentGit {
  private readonly idle: Idle[] = [];

  constructor(private readonly start: () => GitProcess) {}

  /** Git's answer to `input`, which is all that it prints before `end`. */
  async ask(input: string, end: string, maxBytes = Number.POSITIVE_INFINITY): Promise<Answer> {
    const git = this.take();
    const { child, exited } = git;
    const ending = Buffer.from(end);
    const chunks: Buffer[] = [];
    let size = 0;
    let last = Buffer.alloc(0);
    const answered = new Promise<boolean>((resolve) => {
      child.stdout.on("data", (chunk: Buffer) => {
        chunks.push(chunk);
        size += chunk.length;
        last = Buffer.concat([last, chunk.subarray(-ending.length)]).subarray(-ending.length);
        if (last.equals(ending)) resolve(true);
        else if (size > maxBytes + ending.length) resolve(false);
      });
    });
    child.stdin.write(input);
    const whole = await Promise.race([
      answered,
      exited.then(() => Promise.reject(new Error("git ended without an answer"))),
    ]);
    child.stdout.removeAllListeners("data");
    if (whole) this.putBack(git);
    else child.kill();
    return { output: Buffer.concat(chunks, whole ? size - ending.length : maxBytes).toString(), whole };
  }

  private take(): Idle {
    const git = this.idle.pop() ?? { ...this.start(), asked: 0 };
    clearTimeout(git.timer);
    git.asked++;
    return git.child.exitCode === null && git.child.signalCode === null ? git : this.take();
  }

  private putBack(git: Idle): void {
    if (git.asked >= MAX_QUESTIONS || this.idle.length >= MAX_IDLE) return void git.child.stdin.end();
    this.idle.push(git);
    git.timer = setTimeout(() => {
      this.idle.splice(this.idle.indexOf(git), 1);
      git.child.stdin.end();
    }, IDLE_MS);
  }
}
