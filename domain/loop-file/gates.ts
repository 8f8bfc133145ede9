import * as z from "zod";
import { type Gate, gateName } from "../spec.ts";
import { command, duration, flag, line, list, quoted, text, utf8Bytes, withoutEmptyKeys } from "./values.ts";

const MAX_GATES = 500;
const MAX_GATES_KIB = 384;
const MAX_ASSERTION_CHARS = 16_384;

const common = { label: line(100).nullable().default(null), required: flag.default(true) };

const report = line().refine(
  (path) => !/^([/\\~]|[a-z]:)/i.test(path) && !path.split(/[/\\]/).includes("..") && !/(^|\/)\.?$/.test(path),
  "must be a file inside the checkout, such as reports/junit.xml",
);

const kinds = z.discriminatedUnion("kind", [
  z.strictObject({
    kind: z.enum(["tests-pass", "build-succeeds", "lint-clean", "eval-script"]),
    ...common,
    command,
    timeoutMs: duration().default(600_000),
    report: report.optional(),
    holdout: line().optional(),
  }),
  z.strictObject({
    kind: z.literal("agent-check"),
    ...common,
    assertion: text.max(MAX_ASSERTION_CHARS, `is longer than ${MAX_ASSERTION_CHARS} characters`),
  }),
  z.strictObject({
    kind: z.literal("verifier-approves"),
    label: z.null("must be left out: there is only one verifier").default(null),
    required: flag.pipe(z.literal(true, "must be true: the verifier cannot be switched off")).default(true),
  }),
]);

const keys = kinds.options.flatMap(({ shape }) => Object.keys(shape));

const gate = z.preprocess(
  (value: z.input<typeof kinds> | "verifier-approves") =>
    typeof value === "string" ? { kind: value } : withoutEmptyKeys(value, keys),
  kinds,
);

/** A whole list of gates. In the output names are unique, and `verifier-approves` is last. */
export const gatesSchema = list(gate, MAX_GATES + 1).transform((listed, context): Gate[] => {
  const taken = new Set<string>();
  for (const [index, each] of listed.entries()) {
    if (each.label === null) continue;
    if (taken.has(gateName(each))) {
      const message = `another ${each.kind} gate has the label ${quoted(each.label)}. Give each its own`;
      context.addIssue({ code: "custom", path: [index, "label"], message });
    }
    taken.add(gateName(each));
  }

  const gates: Gate[] = listed
    .filter((each) => each.kind !== "verifier-approves")
    .map((each) => {
      if (each.label !== null) return each;
      const named = { ...each };
      for (let n = 2; taken.has(gateName(named)); n++) named.label = String(n);
      taken.add(gateName(named));
      return named;
    });

  if (gates.length > MAX_GATES) context.addIssue(`has ${gates.length} gates, and the limit is ${MAX_GATES}`);
  if (utf8Bytes(JSON.stringify(gates)) > MAX_GATES_KIB * 1024) {
    context.addIssue(`are larger than ${MAX_GATES_KIB} KiB together. Move long commands to scripts`);
  }
  return [...gates, { kind: "verifier-approves", label: null, required: true }];
});
