import { writeFile } from "node:fs/promises";
import { basename, join, relative } from "node:path";
import { stringify } from "yaml";
import { InputError, messageOf } from "../../domain/errors.ts";
import { budgetSchema } from "../../domain/loop-file/budget.ts";
import { schemaUrl } from "../../domain/loop-file/json-schema.ts";
import { parseLoop } from "../../domain/loop-file/parse.ts";
import type { Recipe } from "../../domain/project/project.ts";
import { type PatternName, STANDING_FILE } from "../../domain/standing/pattern-names.ts";
import { type ProjectKeys, patternText } from "../../domain/standing/patterns.ts";
import { slug } from "../../domain/text.ts";
import packageJson from "../../package.json" with { type: "json" };
import type { Common } from "./loop-commands.ts";
import { DEFAULT_FILE, detectHere } from "./project.ts";
import { answer, dim, say, table } from "./terminal.ts";

export async function init({ json, goal, pattern }: Common & { goal?: string; pattern?: PatternName }): Promise<void> {
  if (goal !== undefined) parseLoop({ goal });
  const { top, recipe, remarks } = await detectHere();
  const file = join(top, pattern ? STANDING_FILE : DEFAULT_FILE);
  const name = `${slug(basename(top))}-${pattern}`;
  const text = pattern
    ? patternText(pattern, { ...projectKeys(recipe), title: recipe?.title, name, goal }, yaml)
    : loopFileText(recipe, goal);
  await writeNew(file, text);
  say(...remarks);
  answer(
    json,
    { file, project: recipe?.title ?? null, devbox: recipe?.devbox ?? {}, gates: recipe?.gates ?? [] },
    () => [
      `Wrote ${relative(process.cwd(), file)}. Next:`,
      ...table(
        pattern
          ? [
              ["  pawl readiness", dim("says how much it may be trusted with")],
              ["  pawl standing add", dim("starts watching, and prints what that will cost")],
            ]
          : [
              ["  pawl doctor", dim("checks Docker, keys and push rights")],
              ["  pawl run --dry-run", dim("runs the gates on the base, and spends nothing")],
              [goal ? "  pawl run" : '  pawl run --goal "..."', dim("starts the loop")],
            ],
      ),
    ],
  );
}

async function writeNew(file: string, text: string): Promise<void> {
  await writeFile(file, text, { flag: "wx" }).catch((error) => {
    throw new InputError(
      error.code === "EEXIST"
        ? `${file} exists, and is left as it is. Edit it, or move it away and try again.`
        : `Cannot write ${file}: ${messageOf(error)}`,
    );
  });
}

/** With no goal the key stays empty, so that no loop can spend money on a placeholder. */
function loopFileText(recipe: Recipe | undefined, goal: string | undefined): string {
  const { devbox, gates } = projectKeys(recipe);
  const { maxIterations, maxCostUsdPerIteration, maxCostUsdTotal } = budgetSchema.parse({});
  return [
    `# yaml-language-server: $schema=${schemaUrl(packageJson)}`,
    "",
    '# What to achieve, and how to tell that it is done. `pawl run --goal "..."` overrides it.',
    goal === undefined ? "goal:" : stringify({ goal }, { lineWidth: 0, blockQuote: false }).trimEnd(),
    "",
    "# `install` fetches dependencies, as root, and is cached until a manifest or lockfile changes.",
    "# `setup` builds from the source, and runs on every graded commit.",
    devbox,
    "",
    "# Each required gate must pass in a fresh box. Then a second agent verifies the change.",
    gates,
    "",
    "# The loop stops at the first limit that it reaches.",
    yaml({ budget: { maxIterations, maxCostUsdPerIteration, maxCostUsdTotal } }),
    "",
  ].join("\n");
}

function projectKeys(recipe: Recipe | undefined): ProjectKeys {
  return {
    devbox: yaml({ devbox: recipe?.devbox ?? { image: parseLoop({ goal: "none" }).devbox.image } }),
    gates: recipe?.gates.length
      ? yaml({ gates: recipe.gates })
      : "# gates:\n#   - { kind: tests-pass, command: make test }",
  };
}

function yaml(value: object): string {
  return stringify(value, { lineWidth: 0 }).trimEnd();
}
