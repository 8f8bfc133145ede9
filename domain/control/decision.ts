/** Of a note for the next brief, with a decision or with an edit. */
export const MAX_NOTE_CHARS = 20_000;

/** What is wrong with a decision as someone sent it; null if nothing. */
export function decisionProblem({ decision, note }: Record<string, unknown>): string | null {
  if (decision !== "approve" && decision !== "reject") return '"decision" must be "approve" or "reject"';
  if (note == null || (typeof note === "string" && note.length <= MAX_NOTE_CHARS)) return null;
  return `"note" must be text of at most ${MAX_NOTE_CHARS} characters`;
}
