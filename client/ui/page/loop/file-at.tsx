import type { Place } from "../../../../domain/answers/citations.ts";
import { commandText } from "../../../../domain/spec.ts";
import { Outside } from "../parts/text.tsx";

/** Where each forge shows a file, by where it shows a pull request: GitHub, Gitea and GitLab. */
const FILE_PAGES: Record<string, string> = { pull: "blob", pulls: "src/commit", merge_requests: "blob" };

/** A link to a line on the forge or, until a pull request shows where that is, the command that prints the file. */
export function FileAt({ sha, place, pullRequestUrl }: { sha: string; place: Place; pullRequestUrl: string | null }) {
  const { path, first } = place;
  const [, root, kind = ""] = /^(.*)\/(pulls?|merge_requests)\/\d+$/.exec(pullRequestUrl ?? "") ?? [];
  if (!root)
    return (
      <>
        Read it with <code>{commandText(["git", "show", `${sha.slice(0, 12)}:${path}`])}</code>
      </>
    );
  const file = path.split("/").map(encodeURIComponent).join("/");
  return (
    <Outside url={`${root}/${FILE_PAGES[kind]}/${sha}/${file}${first ? `#L${first}` : ""}`}>
      Read it on the forge
    </Outside>
  );
}
