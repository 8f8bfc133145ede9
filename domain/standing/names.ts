import { branchOf } from "../control/names.ts";
import { shortHash } from "../hash.ts";
import { slug } from "../text.ts";

const ATTEMPT_CHARS = 8;

/** The same for a name that is removed and added again, so that its spend today still counts. */
export function standingId(name: string): string {
  return `standing-${slug(name)}-${shortHash(name).slice(0, 6)}`;
}

export function itemLoopId(name: string, key: string, tick: number): string {
  return `${slug(name)}-${slug(key)}-${shortHash(name, key, tick).slice(0, ATTEMPT_CHARS)}`;
}

/** Whether the branch was made for this loop, or for an earlier attempt on its item. */
export function isItemsOwnBranch(loopId: string, branch: string): boolean {
  return branch.slice(0, -ATTEMPT_CHARS) === branchOf(loopId).slice(0, -ATTEMPT_CHARS);
}
