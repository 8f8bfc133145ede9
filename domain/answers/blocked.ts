import * as z from "zod";
import { clip } from "../text.ts";
import { soleReport } from "./blocks.ts";

const MAX_TEXT_CHARS = 4000;

const blockedSchema = z.object({ reason: z.string().trim().min(1), question: z.string().trim().nullish() });

export function readBlocked(answer: string): { reason: string; question?: string } | null {
  const report = soleReport("report_blocked", answer, blockedSchema);
  if (!report) return null;
  const reason = clip(report.reason, MAX_TEXT_CHARS);
  return report.question ? { reason, question: clip(report.question, MAX_TEXT_CHARS) } : { reason };
}
