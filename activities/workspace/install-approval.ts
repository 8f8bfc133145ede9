// `install` runs whatever its manifests say, and `installEnv` is its to read. So it gets those variables only on the
// owner's own commit, and on files that the owner has seen.
import type { Hold } from "../../domain/control/steps.ts";
import { oneLine, someOf } from "../../domain/text.ts";
import { excerpt } from "../git/mirror.ts";
import { answers, ask, MAX_REQUEST_DIFF_BYTES } from "../steps/questions.ts";
import type { Step } from "../steps/step.ts";
import type { BoxSource } from "./snapshots.ts";
import { StageError } from "./stages.ts";

const MAX_NAMED_PATHS = 10;
const LOCKFILES = ["*lock*", "*shrinkwrap*", "*.sum"];

/** Nobody has been asked about these files yet. */
export class UnapprovedInstall extends Error {
  override readonly name = "UnapprovedInstall";

  constructor(
    readonly commit: string,
    readonly tree: string,
  ) {
    super("devbox.install needs approval, because it would give devbox.installEnv to changed manifests");
  }
}

/** The owner has said no. It fails the gates as any `install` that fails does. */
export class RejectedInstall extends StageError {
  constructor() {
    const failure = "was not run, because the owner rejected it for these files";
    super("install", { failure, exitCode: null, output: "", lines: 0, durationMs: 0 });
  }
}

/** Throws unless `install` may run on this commit. An answer is about a git tree, so any other content is asked anew. */
export async function requireApproval(source: BoxSource, commit: string): Promise<void> {
  const { devbox, repository } = source;
  if (devbox.installEnv.length === 0 || commit === repository.ownerSha) return;
  const tree = (await repository.mirror.git(["rev-parse", `${commit}^{tree}`])).trim();
  const answered = async (decision: "approve" | "reject") =>
    (await answers(source, "install", decision)).some(({ request }) => request.hits[0]?.blob === tree);
  if (await answered("approve")) return;
  throw (await answered("reject")) ? new RejectedInstall() : new UnapprovedInstall(commit, tree);
}

export async function askToInstall(step: Step, { commit, tree }: UnapprovedInstall): Promise<Hold> {
  const { repository, terms } = step;
  const { mirror, ownerSha } = repository;
  const { patches } = await repository.diff(ownerSha, commit);
  const paths = patches.slice(0, MAX_NAMED_PATHS).map(({ path }) => oneLine(path, 200));
  const variables = terms.devbox.installEnv.join(", ");
  // As text and with lockfiles last, so that neither a NUL nor a long lockfile hides an install script.
  const diffOf = (pathspecs: string[]) =>
    mirror
      .gitWithin(["diff", "--text", "--no-renames", ownerSha, commit, "--", ...pathspecs], MAX_REQUEST_DIFF_BYTES / 2)
      .then(excerpt);
  const diffs = await Promise.all([diffOf(LOCKFILES.map((glob) => `:!${glob}`)), diffOf(LOCKFILES)]);
  const question = await ask(step, {
    kind: "install",
    sha: repository.tips.head,
    hits: [{ rule: "install-env", path: null, detail: `devbox.install can read ${variables}`, blob: tree }],
    summary: `devbox.install needs approval to run with ${variables} on changed files: ${someOf(paths, patches.length)}.`,
    diff: diffs.map((text) => text.replace(/[^\n]$/, "$&\n")).join(""),
    choices: {
      approve: "Run it on exactly these files. They, and the packages that they name, can read those variables.",
      reject: "Do not run it. The gates fail for as long as these files stay as they are.",
    },
  });
  return { hold: "decision", question };
}
