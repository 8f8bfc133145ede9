import { globMatcher } from "../../domain/change/glob.ts";
import { type GatePins, planPinning, resolveGate } from "../../domain/change/pinning.ts";
import { shortHash } from "../../domain/hash.ts";
import type { Flag } from "../../domain/record.ts";
import { type CommandGate, isCommandGate } from "../../domain/spec.ts";
import { commitWithFilesOf } from "../git/trees.ts";
import { answers } from "../steps/questions.ts";
import type { Step } from "../steps/step.ts";

const MAX_PINNED_FLAGS = 100;

/** What the gates run, as the owner defined it. */
interface Definitions {
  /** The base commit, or the last one whose definitions the owner adopted. */
  sha: string;
  /** One for each command gate, in order. */
  pins: GatePins[];
  /** The owner's pinned paths. */
  globs: string[];
  /** The files that pinning covers. */
  guarded: string[];
}

export async function definitionsOf(step: Step): Promise<Definitions> {
  const { terms, repository } = step;
  const adopted = (await answers(step, "adopt-gates", "approve")).at(-1)?.request.sha ?? terms.adoptedSha;
  return resolve(step, adopted ?? repository.ownerSha, terms.gates.filter(isCommandGate), terms.policy.pinned);
}

/** A `command` verifier runs in the checkout, so its own script may be a file that the maker can write. */
export async function verifierDefinitionsOf(step: Step): Promise<Definitions> {
  const { command } = step.terms.verifier;
  const sha = step.repository.ownerSha;
  return command
    ? resolve(step, sha, [{ kind: "eval-script", command }], [])
    : { sha, pins: [], globs: [], guarded: [] };
}

function resolve(step: Step, sha: string, gates: Pick<CommandGate, "kind" | "command">[], globs: string[]) {
  return step.memo.get(shortHash("definitions", sha, gates, globs), async (): Promise<Definitions> => {
    const tree = await step.repository.tree(sha);
    const pins = await Promise.all(gates.map((gate) => resolveGate(gate.command, gate.kind, tree)));
    const named = new Set(pins.flatMap(({ files, scripts }) => [...files, ...scripts.map(({ manifest }) => manifest)]));
    const isPinned = globMatcher(globs);
    const guarded = [...tree.paths].filter((path) => named.has(path) || isPinned(path));
    return { sha, pins, globs, guarded };
  });
}

/** The maker's commit with the gates' definitions and the pinned paths put back. Null when it left them alone. */
export async function pinnedCommit(
  { repository }: Step,
  definitions: Definitions,
  sha: string,
): Promise<{ sha: string; flags: Flag[] } | null> {
  const { pins, globs: pinnedGlobs } = definitions;
  if (pinnedGlobs.length === 0 && pins.every(({ files, scripts }) => files.length + scripts.length === 0)) return null;

  const [{ patches }, base, head] = await Promise.all([
    repository.diff(definitions.sha, sha),
    repository.tree(definitions.sha),
    repository.tree(sha),
  ]);
  const overrides = await planPinning({ pins, pinnedGlobs, changedPaths: patches.map(({ path }) => path), base, head });
  if (overrides.length === 0) return null;

  const flags: Flag[] = overrides
    .slice(0, MAX_PINNED_FLAGS)
    .map(({ path, why }) => ({ kind: "pinned", path, detail: why }));
  if (overrides.length > flags.length) {
    flags.push({
      kind: "pinned",
      path: null,
      detail: `${overrides.length - flags.length} more pinned paths were put back.`,
    });
  }
  const pinned = await commitWithFilesOf(repository.mirror, {
    parent: sha,
    source: definitions.sha,
    paths: overrides.map(({ path }) => path),
    contents: new Map(overrides.flatMap((one) => ("content" in one ? [[one.path, one.content]] : []))),
    message: "Pinned for grading",
  });
  return { sha: pinned, flags };
}
