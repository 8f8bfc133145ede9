import { RefusedError } from "../domain/errors.ts";
import type { Decision } from "../domain/record.ts";
import type { StandingItem } from "../domain/standing/record.ts";
import { oneLine } from "../domain/text.ts";
import type { Pawl } from "./pawl.ts";

/** Undefined unless that item of the standing loop waits for a person. */
export async function findEscalated(pawl: Pawl, id: string, key: string): Promise<StandingItem | undefined> {
  const entry = (await pawl.standing.escalations()).find((each) => each.id === id);
  return entry?.escalated.find((item) => item.key === key);
}

/** To approve is to retry, and to reject is to dismiss. Throws RefusedError if it did not wait, or still does. */
export async function decideEscalated(pawl: Pawl, id: string, key: string, decision: Decision["decision"]) {
  if (!(await findEscalated(pawl, id, key)))
    throw new RefusedError(`${id} has no escalated item "${oneLine(key, 200)}". \`pawl inbox\` lists them.`);
  await (decision === "approve" ? pawl.standing.retry(id, key) : pawl.standing.dismiss(id, key));
  const again = await findEscalated(pawl, id, key);
  if (again) throw new RefusedError(`It is still escalated. ${again.reason}`);
}
