import type { z } from "zod";
import { MAX_NOTE_CHARS } from "../control/decision.ts";
import { budgetEditSchema } from "./budget.ts";
import { gatesSchema } from "./gates.ts";
import { goalSchema } from "./parse.ts";
import { parseOrThrow } from "./problems.ts";
import { line, section, text } from "./values.ts";

const editSchema = section({
  goal: goalSchema.optional(),
  gates: gatesSchema.optional(),
  budget: budgetEditSchema.optional(),
  note: text.max(MAX_NOTE_CHARS, `is longer than ${MAX_NOTE_CHARS} characters`).optional(),
  sender: line(200).optional(),
}).refine(
  ({ goal, gates, budget = {}, note }) => Boolean(goal || gates || note || Object.keys(budget).length > 0),
  "an edit needs a goal, gates, a budget or a note",
);

/** A change to a live loop. `gates` replaces the whole list; `budget` is merged key by key. */
export type EditInput = z.input<typeof editSchema>;
export type Edit = z.output<typeof editSchema>;

/** Throws an `InputError` that lists each problem. The verifier is in every list of gates that comes out. */
export function parseEdit(input: unknown): Edit {
  return parseOrThrow(editSchema, input);
}
