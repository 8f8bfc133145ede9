import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { InputError, RefusedError } from "../../domain/errors.ts";
import { parseOrThrow } from "../../domain/loop-file/problems.ts";
import { NO_AGENTS, type PreflightRequest } from "../../domain/preflight.ts";
import { isSameRepo } from "../../domain/repo-url.ts";
import type { LoopSpec } from "../../domain/spec.ts";
import { type StandingInput, standingSchema } from "../../domain/standing/file.ts";
import { standingId } from "../../domain/standing/names.ts";
import type { StandingSpec } from "../../domain/standing/record.ts";
import { listenerProblem } from "../../infra/listener-problem.ts";
import { resolvePaths } from "../../infra/loop-file.ts";
import { findStanding, readReadiness } from "../../infra/store/standing-record.ts";
import { readYamlFile } from "../../infra/yaml-file.ts";
import type { Context } from "../context.ts";
import { draftLoop, refuseSecrets } from "../create.ts";
import { rethrowTyped } from "../errors.ts";
import { preflight } from "../preflight.ts";
import { putSchedules } from "./schedules.ts";

/** A standing file's path, or its content. Throws InputError. */
export function readStandingSpec(
  source: string | Partial<StandingInput>,
  amend = (written: unknown) => written,
): StandingSpec {
  if (typeof source !== "string") return withPaths(parseOrThrow(standingSchema, amend(source)), process.cwd());
  if (!existsSync(source)) throw new InputError(`${source}: no such file. \`pawl init --pattern NAME\` writes one.`);
  const reading = { asTyped: true, prose: ["goal", "assertion"], amend };
  return withPaths(readYamlFile(source, standingSchema, reading), dirname(source));
}

function withPaths(spec: StandingSpec, baseDir: string): StandingSpec {
  return { ...spec, loop: resolvePaths(spec.loop, baseDir) };
}

/** Checks the repository and the agents. Where no agent has to run, one that cannot is a notice and no error. */
export function draftStanding(context: Context, loop: LoopSpec, id: string, needsAgents: boolean) {
  const check = (request: PreflightRequest) =>
    preflight(context, request).catch(async (error) => {
      if (needsAgents || !(error instanceof InputError)) return rethrowTyped(error);
      const checked = await preflight(context, { ...request, ...NO_AGENTS }).catch(rethrowTyped);
      return { ...checked, notices: [...checked.notices, `It can only report, for now: ${error.message}`] };
    });
  return draftLoop(context, loop, id, check);
}

/** Adds a standing loop, or replaces the file of the one with its name. Throws RefusedError for a level not yet earned. */
export async function addStanding(context: Context, { name, loop, rules }: StandingSpec): Promise<string> {
  const { store } = context;
  const id = standingId(name);
  refuseSecrets(context, rules, loop.devbox, loop.maker);
  const draft = await draftStanding(context, loop, id, rules.autonomy !== "report" || rules.rank);
  // Its own row has a branch as every loop's does. Nothing is ever pushed to it.
  const terms = { ...draft.terms, askBeforePush: true };
  const { traits } = draft.checked;

  const before = await findStanding(store, id);
  if (before && !isSameRepo(before.terms.repo, terms.repo)) {
    throw new RefusedError(`"${name}" already watches ${before.terms.repo}. Remove it first, or choose another name.`);
  }
  const { obstacles, nextSteps, level } = await readReadiness(context, { terms, traits, rules });
  if (obstacles[rules.autonomy].length > 0) {
    const steps = nextSteps.map((step) => `- ${step}`);
    const refusal = `autonomy: ${rules.autonomy} is not earned yet. ${obstacles[rules.autonomy].join(" ")}`;
    throw new RefusedError([refusal, `It can run as ${level}. The best next steps:`, ...steps].join("\n"));
  }
  for (const message of draft.notices) context.onProgress(message);

  // A tick that comes before the record has the standing loop does nothing.
  await putSchedules(await context.temporal(), id, rules.schedule).catch(rethrowTyped);
  const webhookProblem = listenerProblem(context.home);
  if (webhookProblem) context.onProgress(webhookProblem);
  await store.loops.create(id, terms, [], "standing");
  await store.grading.addHoldouts(id, draft.holdouts);
  await store.standing.save(id, terms, { rules, traits, addedAt: before?.addedAt ?? new Date().toISOString() });
  if (before?.status !== "paused") await store.loops.setStatus(id, "running", null, null);
  // They may wait for a daily budget that is now larger.
  const { workflow } = await context.temporal();
  const parked = await store.loops.list({ parentId: id, status: ["parked"] });
  await Promise.allSettled(parked.map((loop) => workflow.getHandle(loop.id).signal("wake")));
  return id;
}
