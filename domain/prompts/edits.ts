import type { Edit } from "../loop-file/edit.ts";
import type { TermsChange } from "../record.ts";
import { type Gate, gateName } from "../spec.ts";
import { clip } from "../text.ts";

const MAX_OLD_GOAL_CHARS = 2000;

/** What the next maker is told of an edit. The brief has the new terms in full; this says what is new in them. */
export function notesOnEdit({ edit, changes }: { edit: Edit; changes: TermsChange[] | null }): string[] {
  return [...(changes ?? []).flatMap(noteOnChange), ...(edit.note ? [edit.note] : [])];
}

function noteOnChange({ field, before, after }: TermsChange): string[] {
  switch (field) {
    case "holdouts":
      return [];
    case "goal":
      return [
        `The goal has changed. Earlier attempts worked toward this one:\n${clip(String(before), MAX_OLD_GOAL_CHARS)}`,
      ];
    case "gates":
      return [`The gates have changed: ${gateChanges(before as Gate[], after as Gate[]) || "their order is new"}.`];
    default:
      return [`The budget has changed: ${field.replace("budget.", "")} was ${before ?? "not set"}, and is ${after}.`];
  }
}

function gateChanges(before: Gate[], after: Gate[]): string {
  const byName = (gates: Gate[]) => new Map(gates.map((gate) => [gateName(gate), JSON.stringify(gate)]));
  const [was, is] = [byName(before), byName(after)];
  return [...new Set([...was.keys(), ...is.keys()])]
    .filter((name) => was.get(name) !== is.get(name))
    .map((name) => `${name} was ${was.has(name) ? (is.has(name) ? "changed" : "removed") : "added"}`)
    .join(", ");
}
