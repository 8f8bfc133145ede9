import { posix } from "node:path";
import { parse } from "yaml";
import { SYMLINK_MODE } from "../../domain/change/patch.ts";
import { fieldsOf, textOf } from "../../domain/json.ts";
import { oneLine } from "../../domain/text.ts";
import type { Box } from "../devbox/box.ts";
import { inBox } from "../git/checkout.ts";
import type { Tree } from "../git/trees.ts";

/** Where the CLIs look for skills. Of two with one name, the first is used. */
const ROOTS = [".agents", ".claude", ".codex", ".gemini", ".github", ".opencode"].map((folder) => `${folder}/skills`);
const MAX_SKILLS = 200;
const MAX_DESCRIPTION_CHARS = 1024;
const MAX_FRONT_MATTER_CHARS = 16_000;

// An index of our own leaves the maker's alone. The arguments are pairs: a tree, and its name.
const COPY = `into=$1; shift; rm -rf "$into"; mkdir -p "$into"; export GIT_INDEX_FILE="$into/.index"
while [ $# -gt 0 ]; do git read-tree "$1"; git checkout-index -a --prefix="$into/$2/"; shift 2; done
rm "$GIT_INDEX_FILE"`;

interface Skill {
  name: string;
  folder: string;
  description: string;
}

export async function findSkills(tree: Tree): Promise<Skill[]> {
  // Projects often keep one set of skills, and link to it for each CLI.
  const follow = async (path: string) =>
    tree.entries.get(path)?.mode === SYMLINK_MODE ? posix.join(path, "..", (await tree.read(path)) ?? "", ".") : path;
  const skills = new Map<string, Skill>();
  for (const link of ROOTS) {
    const root = `${await follow(link)}/`;
    const inside = [...tree.paths].filter((path) => path.startsWith(root));
    for (const name of new Set(inside.map((path) => path.slice(root.length).split("/")[0] ?? ""))) {
      if (skills.has(name) || skills.size === MAX_SKILLS) continue;
      const folder = await follow(root + name);
      const text = await tree.read(`${folder}/SKILL.md`);
      if (text === null) continue;
      const about = frontMatter(text);
      if (about["disable-model-invocation"] === true) continue;
      skills.set(name, { name, folder, description: oneLine(textOf(about.description), MAX_DESCRIPTION_CHARS) });
    }
  }
  return [...skills.values()];
}

/**
 * Copies skills as they are on `sha` to a folder outside the checkout, and returns the text that offers them.
 * The CLIs' own skill loading stays off, since it would read the checkout.
 */
export async function offerSkills(box: Box, sha: string, skills: Skill[]): Promise<string> {
  const into = `${box.home}/.pawl/skills`;
  await inBox(box, COPY, { args: [into, ...skills.flatMap(({ name, folder }) => [`${sha}:${folder}`, name])] });
  return [
    "# Skills\n",
    "When one of these fits your work, read its file and follow it. Use these copies, not those in the checkout.\n",
    ...skills.map(({ name, description }) => `- ${into}/${name}/SKILL.md: ${description || name}`),
  ].join("\n");
}

function frontMatter(text: string): Record<string, unknown> {
  const [, yaml = ""] = /^\uFEFF?---\r?\n(.*?)\r?\n---/s.exec(text.slice(0, MAX_FRONT_MATTER_CHARS)) ?? [];
  try {
    return fieldsOf(parse(yaml, { logLevel: "error" }));
  } catch {
    // The CLIs accept a description with a bare colon in it, which YAML does not.
    return { description: /^description:(.*)$/m.exec(yaml)?.[1] };
  }
}
