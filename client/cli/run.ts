import type { DryRun } from "../../domain/dry-run.ts";
import { gateName, type Terms } from "../../domain/spec.ts";
import { dryRunLoop } from "../dry-run.ts";
import type { LoopHandle } from "../handle.ts";
import { describeOutput, describeTerms, markOf } from "./describe.ts";
import { EXIT } from "./exit-codes.ts";
import { followToEnd, onInterrupt } from "./follow.ts";
import { type Common, openPawl } from "./loop-commands.ts";
import { type LoopFlags, type LoopSource, loadLoop } from "./loop-source.ts";
import { watchingStack } from "./stack-watch.ts";
import { answer, bold, dim, type Line, onProgress, say, styled, withClock } from "./terminal.ts";
import { unseenWork } from "./unseen-work.ts";

const INSTALL_OUTPUT_LINES = 40;

interface Flags extends Common, LoopFlags {
  id?: string;
  dryRun?: boolean;
}

export async function run(file: string | undefined, flags: Flags): Promise<number> {
  if (flags.dryRun) return dryRun(file, flags);
  const interrupted = onInterrupt();
  const loop = await create(file, flags, interrupted);
  return watchingStack(() => followToEnd(loop, interrupted, flags.json));
}

export async function start(file: string | undefined, flags: Flags): Promise<number> {
  if (flags.dryRun) return dryRun(file, flags);
  const loop = await create(file, flags);
  say(dim(`Follow it with: pawl wait ${loop.id}`));
  answer(flags.json, { id: loop.id }, () => [loop.id]);
  return 0;
}

async function create(file: string | undefined, flags: Flags, signal?: AbortSignal): Promise<LoopHandle> {
  const [source, pawl] = await Promise.all([loadLoop(file, flags), openPawl()]);
  say(...source.remarks.map(dim));
  let checked: Terms | undefined;
  function onChecked(terms: Terms) {
    checked = terms;
    say("", ...describeTerms(terms, { withAgents: true }));
  }
  const loop = await withClock("Getting ready", pawl.createFromSpec(source.spec, { id: flags.id, signal, onChecked }));
  // Only now, so that the loop does not wait for a look at the owner's checkout.
  if (checked) await showUnseen(source, checked);
  say(["Loop ", bold(loop.id)]);
  return loop;
}

async function showUnseen(source: LoopSource, terms: Terms): Promise<void> {
  say(...(await unseenWork(source, terms)).map((line) => [styled("yellow", "Note: "), line]), "");
}

/** Red gates are no failure here: a goal is often to turn them green. */
async function dryRun(file: string | undefined, flags: Flags): Promise<number> {
  const source = await loadLoop(file, flags, false);
  say(...source.remarks.map(dim));
  const { env } = process;
  function onChecked(terms: Terms) {
    say("", ...describeTerms(terms, { withAgents: false }));
    return showUnseen(source, terms);
  }
  const result = await withClock("Dry run", dryRunLoop(source.spec, { env, onProgress, onChecked }));
  answer(flags.json, result, describeDryRun);
  return result.failure ? EXIT.failed : 0;
}

function describeDryRun({ brief, failure, gates }: DryRun): Line[] {
  const failed = gates.some(({ required, passed }) => required && !passed);
  const meaning = failed
    ? "The maker would have to make the required gates pass. If that is no part of the goal, mend them first."
    : "No required gate fails on the base, so only new tests and the verifier can tell that the goal is met.";
  return [
    "",
    bold("The first brief"),
    brief.trimEnd(),
    "",
    bold("The gates on the base"),
    ...(failure
      ? [
          [styled("red", "  ✗"), ` ${failure.reason}, which would stop the loop`],
          ...describeOutput(failure.output, INSTALL_OUTPUT_LINES),
        ]
      : [
          ...gates.flatMap((gate): Line[] => [
            ["  ", markOf(gate), ` ${gateName(gate)}`, gate.reason ? `: ${gate.reason}` : ""],
            ...(gate.passed ? [] : describeOutput(gate.output)),
          ]),
          meaning,
        ]),
    dim("This was a dry run: no agent ran, and nothing was spent, pushed or recorded."),
  ];
}
