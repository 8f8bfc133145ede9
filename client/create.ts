import { randomBytes } from "node:crypto";
import { branchOf, LOOP_ID } from "../domain/control/names.ts";
import { startOptions } from "../domain/control/start.ts";
import { initialState } from "../domain/control/state.ts";
import { InputError } from "../domain/errors.ts";
import { shortHash } from "../domain/hash.ts";
import { holdoutNames, type PreflightRequest, type PreflightResult } from "../domain/preflight.ts";
import { goalWithIssue } from "../domain/prompts/issue.ts";
import { createRedactor } from "../domain/redact.ts";
import { type Agent, type DevBoxSpec, isCommandGate, type LoopSpec, type Terms } from "../domain/spec.ts";
import { oneLine, slug } from "../domain/text.ts";
import { unlessAborted } from "../domain/unless-aborted.ts";
import { resolveRemote } from "../infra/origin.ts";
import { secretValues } from "../infra/secrets.ts";
import { readSettings } from "../infra/settings.ts";
import type { Context } from "./context.ts";
import { rethrowTyped } from "./errors.ts";
import { readHoldouts } from "./holdouts.ts";
import { preflight } from "./preflight.ts";

const NO_COMMAND_GATE = "This loop has no command gate: only the verifier's judgement decides that it is done.";
const NO_ISOLATION = "devbox.kind is local: the agent runs as you, on this machine, with no isolation.";

export interface CreateOptions {
  /** Creating the same id again gives the same loop. Default: made from the name. */
  id?: string;
  /** Gives up during the checks. If `create` then rejects, there is no loop. */
  signal?: AbortSignal;
  /** Given what the loop will run under, before it is stored or spends anything. If it throws, there is no loop. */
  onChecked?(terms: Terms): unknown;
}

/** Checks a loop, stores it and starts its workflow. With an id that exists, it is that loop. */
export async function createLoop(context: Context, spec: LoopSpec, options: CreateOptions): Promise<string> {
  const { store } = context;
  const { id: wantedId, signal = new AbortController().signal } = options;
  if (wantedId !== undefined && !LOOP_ID.test(wantedId)) {
    throw new InputError(
      "A loop's id is up to 80 letters, digits, dashes and underscores, and starts with a letter or a digit.",
    );
  }
  // Only a create that was cut off between the record and Temporal has anything left to do.
  const hasBegun = async (id: string) => {
    const existing = await store.loops.summary(id);
    if (existing && existing.kind !== "loop") throw new InputError(`The id ${id} is taken. Choose another.`);
    return existing !== null && (existing.status !== "running" || existing.iteration > 0);
  };
  if (wantedId !== undefined && (await hasBegun(wantedId))) {
    // Whoever asks again may be about to follow it, as a script does after a reboot.
    if ((await store.loops.summary(wantedId))?.status !== "stopped") await unlessAborted(context.temporal(), signal);
    return wantedId;
  }

  const checkOnWorker = (request: PreflightRequest) =>
    unlessAborted(preflight(context, request).catch(rethrowTyped), signal);
  const { id, terms: drafted, holdouts, notices, checked } = await draftLoop(context, spec, wantedId, checkOnWorker);
  await unlessAborted(context.temporal(), signal);
  for (const message of notices) context.onProgress(message);
  await options.onChecked?.(drafted);
  signal.throwIfAborted();

  // Another create of this id may have run its whole course during the checks, and must not be started over.
  if (!(await store.loops.create(id, drafted, holdouts)) && (await hasBegun(id))) return id;
  for (const message of notices) await store.timeline.add(id, 0, { type: "notice", message }, shortHash(message));
  const terms = await store.loops.terms(id);
  const { workflow } = await context.temporal();
  await workflow.start("loop", startOptions(terms, initialState(id, terms, checked.searchable))).catch(rethrowTyped);
  return id;
}

/** Settles a loop's terms, and stores and starts nothing. `check` throws when the loop cannot run. */
export async function draftLoop<Checked extends PreflightResult & { ok: true }>(
  { env, home }: Pick<Context, "env" | "home">,
  spec: LoopSpec,
  wantedId: string | undefined,
  check: (request: PreflightRequest) => Promise<Checked>,
) {
  readSettings(home);
  refuseSecrets({ env }, spec, spec.devbox, spec.maker);
  const [remote, holdouts] = await Promise.all([resolveRemote(spec.repo, env), readHoldouts(spec.gates)]);
  const checked = await check({ ...preflightRequest(spec), ...remote });
  const goal = spec.issue && checked.issue ? goalWithIssue(spec.goal, spec.issue, checked.issue) : spec.goal;
  const name = spec.name ?? oneLine(spec.goal || checked.issue?.title || goal, 60);
  const id = wantedId ?? newId(name);
  const branch = spec.branch ?? branchOf(id);
  const terms: Terms = { ...spec, ...remote, ...checked.chosen, name, goal, branch, holdouts: holdouts.ids };
  const notices = [
    ...(spec.gates.some(isCommandGate) ? [] : [NO_COMMAND_GATE]),
    ...(spec.devbox.kind === "local" ? [NO_ISOLATION] : []),
    ...checked.notices,
  ];
  return { id, terms, holdouts: holdouts.files, notices, checked };
}

export function preflightRequest({
  repo,
  base,
  branch,
  issue,
  maker,
  verifier,
  devbox,
  gates,
}: LoopSpec): PreflightRequest {
  return { repo, base, branch, issue, maker, verifier, devbox, holdoutNames: holdoutNames({ gates }) };
}

/** What the owner writes reaches agents, Temporal's history and the pull request word for word. */
export function refuseSecrets({ env }: Pick<Context, "env">, written: object, devbox: DevBoxSpec, maker?: Agent): void {
  if (!createRedactor(secretValues(env, devbox, maker)).finds(JSON.stringify(written))) return;
  throw new InputError(
    "That holds the value of one of your keys, which agents and the pull request would see. Take it out.",
  );
}

function newId(name: string): string {
  return `${slug(name)}-${randomBytes(3).toString("hex")}`;
}
