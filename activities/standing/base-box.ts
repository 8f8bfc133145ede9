import { holdoutNames } from "../../domain/preflight.ts";
import type { Terms } from "../../domain/spec.ts";
import type { Finding } from "../../domain/standing/record.ts";
import type { StoredStanding } from "../../infra/store/standing-record.ts";
import type { Box } from "../devbox/box.ts";
import type { Host } from "../host.ts";
import { checkRepository } from "../preflight.ts";
import type { Run } from "../workspace/stages.ts";
import { type Workspace, Workspaces } from "../workspace/workspace.ts";

type Place = Pick<Finding, "branch" | "base">;

/** What the base holds now, or else a branch. Throws InputError. */
export function survey(host: Host, terms: Terms, { branch, base = terms.base }: Place = {}) {
  return checkRepository(host, { ...terms, branch, base, holdoutNames: holdoutNames(terms) }, () => {});
}

/** The standing loop's terms, on the base as it is now or on a branch. Throws InputError. */
export async function currentTerms(host: Host, terms: Terms, place?: Place): Promise<Terms> {
  const { notices: _, hasInstructions: __, ...start } = await survey(host, terms, place);
  return { ...terms, ...start };
}

/** Runs `use` in a fresh box on the current base, and removes the box, and any that a tick which died has left. */
export async function inBaseBox<Result>(
  host: Host,
  { id, terms: stored }: StoredStanding,
  run: Run,
  use: (box: Box, workspace: Workspace) => Promise<Result>,
): Promise<Result> {
  const terms = await currentTerms(host, stored);
  const workspaces = new Workspaces(host);
  try {
    const workspace = await workspaces.get(id, terms);
    await workspace.repository.mirror.setRefs(id, { head: null, work: null });
    return await workspace.graders.with("replanner", terms.baseSha, run, (box) => use(box, workspace));
  } finally {
    await workspaces.closeAll();
    await host.kinds[terms.devbox.kind].destroyAll((loopId) => loopId === id);
  }
}
