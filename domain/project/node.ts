import * as z from "zod";
import { InputError, messageOf } from "../errors.ts";
import { chain, type FoundGate, lintGate, type Project, REPORT, type Recipe } from "./project.ts";

const DEFAULT_NODE = 22;
const FIRST_NODE_WITH_JUNIT = 20;

const texts = z.record(z.string(), z.string().catch("")).catch({});
const manifestSchema = z.object({
  scripts: texts,
  engines: texts,
  dependencies: texts,
  devDependencies: texts,
  packageManager: z.string().catch(""),
});

type Manifest = z.output<typeof manifestSchema>;
type Manager = "npm" | "pnpm" | "yarn";

const LOCKFILES = { pnpm: ["pnpm-lock.yaml"], yarn: ["yarn.lock"], npm: ["package-lock.json", "npm-shrinkwrap.json"] };
const PNPM_OF_LOCKFILE: Record<string, string> = { 5: "7", 6: "8" };

export function nodeRecipe(project: Project): Recipe | null {
  const source = project.texts["package.json"];
  if (source === undefined) return null;
  const manifest = readManifest(source);
  const { scripts } = manifest;
  const [, named, version] = /^(npm|pnpm|yarn)@(\d+\.\d+\.\d+)/.exec(manifest.packageManager) ?? [];
  const isLockedBy = (manager: Manager) => LOCKFILES[manager].some((path) => project.paths.has(path));
  const manager = (named as Manager | undefined) ?? (["pnpm", "yarn"] as const).find(isLockedBy) ?? "npm";
  const node = nodeVersion(project, manifest);
  const run = (script: string) => `${manager} run ${script}`;

  // An install runs these too, but only on the commit that it was cached for.
  const generating = ["postinstall", "prepare"].filter(
    (name) => scripts[name] && !/husky|lefthook|git-hooks|patch-package/.test(scripts[name]),
  );
  const types = ["typecheck", "type-check", "check-types"].find((name) => scripts[name]);
  const gates: FoundGate[] = [];
  if (scripts.build) gates.push({ kind: "build-succeeds", command: run("build") });
  if (types) gates.push({ kind: "build-succeeds", label: "types", command: run(types) });
  if (scripts.lint) gates.push(lintGate(run("lint")));
  if (scripts.test && !scripts.test.includes("no test specified"))
    gates.push({ kind: "tests-pass", ...testCommand(manager, manifest, node) });
  return {
    title: `Node with ${manager}`,
    devbox: {
      image: `node:${node}`,
      install: installCommand(project, manager, version, isLockedBy(manager)),
      setup: chain(...generating.map(run), scripts.build && run("build")),
    },
    gates,
  };
}

function readManifest(source: string): Manifest {
  try {
    return manifestSchema.parse({ ...JSON.parse(source) });
  } catch (error) {
    throw new InputError(`package.json is not JSON: ${messageOf(error)}`);
  }
}

function nodeVersion({ texts }: Project, { engines }: Manifest): number {
  const pinned = /^\s*v?(\d{2})\b/.exec(texts[".nvmrc"] ?? texts[".node-version"] ?? "")?.[1];
  if (pinned) return Number(pinned);
  const range = engines.node ?? "";
  const majors = [...range.matchAll(/(?<![\d.<]|<[= ])\d{2}\b/g)].map(Number);
  const fits =
    majors.includes(DEFAULT_NODE) ||
    (/>/.test(range) && !/</.test(range) && majors.some((major) => major < DEFAULT_NODE));
  return fits || majors.length === 0 ? DEFAULT_NODE : majors.reduce((a, b) => Math.max(a, b));
}

/** Managers come from npm and not from Corepack, which newer images lack. `--force` replaces an image's own Yarn. */
function installCommand(project: Project, manager: Manager, version: string | undefined, isLocked: boolean): string {
  if (manager === "npm") return isLocked ? "npm ci" : "npm install --no-package-lock";
  if (manager === "pnpm") {
    const format = /^lockfileVersion: '?(\d)\./.exec(project.texts["pnpm-lock.yaml"] ?? "")?.[1] ?? "";
    const pnpm = `pnpm@${version ?? PNPM_OF_LOCKFILE[format] ?? "10"}`;
    return `npm install -g ${pnpm} && pnpm install ${isLocked ? "--frozen-lockfile" : "--no-lockfile"}`;
  }
  if (version ? version.startsWith("1.") : !project.paths.has(".yarnrc.yml"))
    return `npm install -g --force yarn@${version ?? "1"} && yarn install ${isLocked ? "--frozen-lockfile" : "--no-lockfile"}`;
  // Yarn 2 and later ignore the usual proxy variables.
  return `npm install -g --force @yarnpkg/cli-dist@${version ?? "4"} && YARN_HTTPS_PROXY=$HTTPS_PROXY yarn install --immutable`;
}

function testCommand(manager: Manager, manifest: Manifest, node: number): Pick<FoundGate, "command" | "report"> {
  const test = `${manager} test`;
  const withFlags = (flags: string) => `${test}${manager === "npm" ? " --" : ""} ${flags}`;
  // Flags reach only the script's last command.
  const script = manifest.scripts.test ?? "";
  const last = script.split("&&").at(-1)?.trim() ?? "";
  if (/[|;>]|reporter/.test(script)) return { command: test };

  if (/^vitest\b/.test(last))
    return { command: withFlags(`--reporter=default --reporter=junit --outputFile.junit=${REPORT}`), report: REPORT };
  if (/^jest\b/.test(last) && "jest-junit" in { ...manifest.dependencies, ...manifest.devDependencies })
    return { command: withFlags("--reporters=default --reporters=jest-junit"), report: REPORT };
  if (/^react-scripts test/.test(last)) return { command: withFlags("--watchAll=false") };
  if (/^node\s/.test(last) && last.split(/\s/).includes("--test") && node >= FIRST_NODE_WITH_JUNIT) {
    // Node takes no flags after a file name, so they go in the environment.
    const reporter = (name: string, to: string) => `--test-reporter=${name} --test-reporter-destination=${to}`;
    return {
      command: `NODE_OPTIONS='${reporter("spec", "stdout")} ${reporter("junit", REPORT)}' ${test}`,
      report: REPORT,
    };
  }
  return { command: test };
}
