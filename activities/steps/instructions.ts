import { SYMLINK_MODE } from "../../domain/change/patch.ts";
import { clip } from "../../domain/text.ts";
import type { Box } from "../devbox/box.ts";
import { CheckoutError } from "../git/checkout.ts";
import { findSkills, offerSkills } from "./skills.ts";
import type { Step } from "./step.ts";

export const INSTRUCTION_FILES = [
  "AGENTS.md",
  "CLAUDE.md",
  ".claude/CLAUDE.md",
  "GEMINI.md",
  ".github/copilot-instructions.md",
];
const NESTED = /\/(AGENTS|CLAUDE)\.md$|^\.claude\/rules\/.*\.md$/;
const MAX_FILE_CHARS = 40_000;
const MAX_NESTED_FILES = 50;

/** The base commit's instruction files and skills, for the maker. The CLIs load none, since the maker can write them. */
export async function instructionsOf(step: Step, box: Box): Promise<string | undefined> {
  if (step.terms.maker.engine === "command") return undefined;
  const parts = await Promise.all([instructionFiles(step), skillsOffer(step, box)]);
  return parts.filter(Boolean).join("\n\n") || undefined;
}

async function skillsOffer(step: Step, box: Box): Promise<string | undefined> {
  const { memo, repository } = step;
  const skills = await memo.get("skills", async () => findSkills(await repository.tree(repository.ownerSha)));
  if (skills.length === 0) return undefined;
  try {
    return await offerSkills(box, repository.ownerSha, skills);
  } catch (error) {
    if (!(error instanceof CheckoutError)) throw error;
    await step.emit({ type: "notice", message: `The maker goes without its skills this turn: ${error.message}` });
    return undefined;
  }
}

function instructionFiles({ memo, repository }: Step): Promise<string | undefined> {
  return memo.get("instructions", async () => {
    const tree = await repository.tree(repository.ownerSha);
    const sections = new Map<string, string>();
    for (const path of INSTRUCTION_FILES) {
      // A link holds only its target's name, and usually points at another of these.
      const text = tree.entries.get(path)?.mode === SYMLINK_MODE ? null : await tree.read(path);
      if (text?.trim() && !sections.has(text)) sections.set(text, `# ${path}\n\n${clip(text, MAX_FILE_CHARS)}`);
    }
    const nested = [...tree.paths]
      .filter((path) => NESTED.test(path) && !INSTRUCTION_FILES.includes(path))
      .slice(0, MAX_NESTED_FILES);
    const pointer = nested.length > 0 ? [`Read these before you work on what they cover: ${nested.join(", ")}`] : [];
    return [...sections.values(), ...pointer].join("\n\n") || undefined;
  });
}
