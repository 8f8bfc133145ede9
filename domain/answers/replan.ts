import * as z from "zod";
import type { Replan } from "../record.ts";
import { clip } from "../text.ts";
import { soleReport } from "./blocks.ts";

const MAX_APPROACH_CHARS = 4000;
const MAX_HYPOTHESES = 10;
const MAX_HYPOTHESIS_CHARS = 1000;

const replanSchema = z.object({ approach: z.string().trim().min(1), hypotheses: z.array(z.string()).nullish() });

export function readReplan(answer: string): Replan | null {
  const report = soleReport("report_replan", answer, replanSchema);
  if (!report) return null;
  return {
    approach: clip(report.approach, MAX_APPROACH_CHARS),
    hypotheses: (report.hypotheses ?? []).slice(0, MAX_HYPOTHESES).map((text) => clip(text, MAX_HYPOTHESIS_CHARS)),
  };
}
