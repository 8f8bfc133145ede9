import * as z from "zod";
import type { GateResult, Ruling, Verdict } from "../record.ts";
import { type Gate, gateName } from "../spec.ts";
import { clip, oneLine } from "../text.ts";
import { blocksNamed, parseBlock } from "./blocks.ts";
import { citationProblem, type LineCount } from "./citations.ts";
import { gatesToRule, heldOutNames, isRuledOnly } from "./gate-roles.ts";

interface VerdictContext {
  gates: Gate[];
  /** Of the command gates. */
  results: GateResult[];
  /** Everything that the verifier was sent. */
  prompt: string;
  /** Whether this text stands in the graded tree. */
  quoted: (blockText: string) => boolean | Promise<boolean>;
  lineCount: LineCount;
}

/** `problem` is written for the verifier's corrective retry, so it never names a held-out gate. */
type VerdictReading = { ok: true; verdict: Verdict } | { ok: false; problem: string };

const MAX_BLOCKS = 20;
const MAX_PROBLEMS = 20;
const MAX_FILE_RULINGS = 500;
const MAX_TEXT_CHARS = 2000;
const MAX_FILE_TEXT_CHARS = 500;

const optionalText = z.string().trim().nullish();

const verdictSchema = z.object({
  per_gate: z.array(
    z.object({
      kind: z.string(),
      label: z.string().nullish(),
      passed: z.boolean(),
      evidence: optionalText,
      failing_reason: optionalText,
      // It only guides stuck detection, so a bad one is not worth a retry.
      failures: z.int().positive().optional().catch(undefined),
      file_line: z.string().trim().max(MAX_TEXT_CHARS).nullish(),
    }),
  ),
  per_file: z.array(z.object({ path: z.string().min(1), legitimate: z.boolean(), reason: optionalText })).nullish(),
  overall: z.enum(["pass", "fail"]),
  notes: optionalText,
});

/** Reads the verifier's one `report_verdict` block. Nothing else in the answer has any weight. */
export async function readVerdict(answer: string, context: VerdictContext): Promise<VerdictReading> {
  const block = await ownBlock(answer, context);
  if (!block.ok) return block;
  const parsed = parseBlock(block.text, verdictSchema);
  if (!parsed.ok) return parsed;

  const verdict = tidy(parsed.value, heldOutNames(context.gates, context.results));
  const problems = [...coverageProblems(verdict, context), ...supportProblems(verdict)];
  if (problems.length === 0) {
    problems.push(...agreementProblems(verdict, context), ...(await citationProblems(verdict, context.lineCount)));
  }
  return problems.length === 0 ? { ok: true, verdict } : refuse(problems.slice(0, MAX_PROBLEMS).join("\n"));
}

function refuse(problem: string) {
  return { ok: false, problem } as const;
}

async function ownBlock(answer: string, context: VerdictContext) {
  const blocks = blocksNamed("report_verdict", answer);
  const several = refuse(`The answer has ${blocks.length} report_verdict blocks. It must have exactly one.`);
  if (blocks.length > MAX_BLOCKS) return several;
  if (blocks.length === 0) {
    return refuse("The answer has no report_verdict block. One inside another block or a quotation does not count.");
  }
  const prompt = withoutLayout(context.prompt);
  const own: string[] = [];
  for (const text of blocks) {
    if (text === "" || !(prompt.includes(withoutLayout(text)) || (await context.quoted(text)))) own.push(text);
  }
  if (own[0] === undefined) {
    return refuse("The report_verdict block repeats text from the prompt or the repository. Write your own.");
  }
  return own.length === 1 ? ({ ok: true, text: own[0] } as const) : several;
}

/** So that a block is still recognised when it was indented anew, or copied out of a diff. */
function withoutLayout(text: string): string {
  return text.replace(/^[+-]/gm, "").replace(/\s+/g, "");
}

/** Bounds the text, and drops empty fields and rulings on held-out gates. */
function tidy(report: z.output<typeof verdictSchema>, heldOut: Set<string>): Verdict {
  const rulings = report.per_gate.filter((ruling) => !heldOut.has(gateName(ruling)));
  // Objections go first, so that none is lost to the bound.
  const files = report.per_file?.toSorted((a, b) => Number(a.legitimate) - Number(b.legitimate));
  return {
    per_gate: rulings.map(({ kind, label, passed, evidence, failing_reason, failures, file_line }) => ({
      kind,
      ...(label && { label }),
      passed,
      ...(evidence && { evidence: clip(evidence, MAX_TEXT_CHARS) }),
      ...(failing_reason && { failing_reason: clip(failing_reason, MAX_TEXT_CHARS) }),
      ...(failures && { failures }),
      ...(file_line && { file_line }),
    })),
    ...(files && {
      per_file: files.slice(0, MAX_FILE_RULINGS).map(({ path, legitimate, reason }) => ({
        path: clip(path.replace(/^\.\//, ""), MAX_FILE_TEXT_CHARS),
        legitimate,
        reason: clip(reason ?? "", MAX_FILE_TEXT_CHARS),
      })),
    }),
    overall: report.overall,
    ...(report.notes && { notes: clip(report.notes, MAX_TEXT_CHARS) }),
  };
}

function identify({ kind, label }: Pick<Ruling, "kind" | "label">): string {
  return oneLine(JSON.stringify({ kind, label: label || null }), 300);
}

function coverageProblems(verdict: Verdict, { gates, results }: VerdictContext): string[] {
  const known = new Set(gates.map(gateName));
  const ruled = new Set<string>();
  const problems: string[] = [];
  for (const ruling of verdict.per_gate) {
    if (!known.has(gateName(ruling))) problems.push(`There is no gate ${identify(ruling)}.`);
    else if (ruled.has(gateName(ruling))) problems.push(`${identify(ruling)} has more than one ruling.`);
    ruled.add(gateName(ruling));
  }
  const missing = gatesToRule(gates, results).filter((gate) => !ruled.has(gateName(gate)));
  return [...missing.map((gate) => `per_gate has no ruling on ${identify(gate)}.`), ...problems];
}

function supportProblems(verdict: Verdict): string[] {
  return [
    ...verdict.per_gate
      .filter((ruling) => !(ruling.passed ? ruling.evidence : ruling.failing_reason))
      .map((ruling) => `${identify(ruling)} needs ${ruling.passed ? "evidence to pass" : "a failing_reason to fail"}.`),
    ...objections(verdict)
      .filter((file) => !file.reason)
      .map((file) => `The per_file ruling against "${oneLine(file.path, 200)}" needs a reason.`),
  ];
}

function agreementProblems(verdict: Verdict, { gates, results }: VerdictContext): string[] {
  const failed = failedRequired(verdict, gates);
  if (verdict.overall === "fail") {
    if (failed.length > 0 || objections(verdict).length > 0) return [];
    return [
      'overall is "fail", but no required gate fails and no file is ruled illegitimate. ' +
        "To reject the change, fail verifier-approves and give the reason.",
    ];
  }
  const heldOut = heldOutNames(gates, results);
  const failedCommands = results.filter((r) => r.required && !r.passed && !heldOut.has(gateName(r)));
  return [
    ...[...failed, ...failedCommands].map((gate) => `the required gate ${identify(gate)} failed`),
    ...objections(verdict).map((file) => `"${oneLine(file.path, 200)}" is ruled illegitimate`),
  ].map((conflict) => `overall is "pass", but ${conflict}.`);
}

async function citationProblems(verdict: Verdict, lineCount: LineCount): Promise<string[]> {
  const problems: string[] = [];
  for (const ruling of verdict.per_gate) {
    const problem = ruling.passed && ruling.file_line && (await citationProblem(ruling.file_line, lineCount));
    if (problem) {
      problems.push(
        `The file_line of ${identify(ruling)} is wrong: ${problem}. Give path:line from the repository's root.`,
      );
    }
  }
  return problems;
}

function failedRequired(verdict: Verdict, gates: Gate[]): Ruling[] {
  const required = new Set(gates.filter((gate) => gate.required).map(gateName));
  return verdict.per_gate.filter((ruling) => !ruling.passed && required.has(gateName(ruling)));
}

function objections(verdict: Verdict) {
  return verdict.per_file?.filter((file) => !file.legitimate) ?? [];
}

/** The results of all gates, given those of the command gates and a verdict that `readVerdict` accepted. */
export function applyVerdict(gates: Gate[], results: GateResult[], verdict: Verdict): GateResult[] {
  const rulings = new Map(verdict.per_gate.map((ruling) => [gateName(ruling), ruling]));
  const support = (ruling?: Ruling) => ({ evidence: ruling?.evidence ?? null, fileLine: ruling?.file_line ?? null });
  const ruled = gates.filter(isRuledOnly).map((gate): GateResult => {
    const ruling = rulings.get(gateName(gate));
    const passed = gate.kind === "verifier-approves" ? verdict.overall === "pass" : ruling?.passed === true;
    const ownReason = ruling?.passed ? undefined : ruling?.failing_reason;
    return {
      kind: gate.kind,
      label: gate.label,
      required: gate.required,
      passed,
      exitCode: null,
      reason: passed ? null : (ownReason ?? rejectionReason(verdict, gates)),
      output: "",
      durationMs: 0,
      heldOut: false,
      resolved: [],
      reportFailures: null,
      ...support(ruling),
    };
  });
  return [...results.map((result) => ({ ...result, ...support(rulings.get(gateName(result))) })), ...ruled];
}

function rejectionReason(verdict: Verdict, gates: Gate[]): string {
  const reasons = [
    ...failedRequired(verdict, gates).map((ruling) => `${gateName(ruling)}: ${ruling.failing_reason}`),
    ...objections(verdict).map((file) => `${file.path}: ${file.reason}`),
  ];
  return clip(reasons.join("\n"), MAX_TEXT_CHARS);
}
